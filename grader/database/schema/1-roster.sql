-- Everyone a roster lists, and with `listed` 0, those known only from a platform's download.
CREATE TABLE people (
    student TEXT PRIMARY KEY,
    name TEXT NOT NULL,
    listed INTEGER NOT NULL
);

-- `kind` is student (an id of no stated kind), sid, login, email, canvas, or "moodle " and an assignment's name.
-- `name` is the name that came with the id. Of a person's ids of one kind, the last row is the current one.
CREATE TABLE identities (
    student TEXT NOT NULL,
    kind TEXT NOT NULL,
    value TEXT NOT NULL,
    name TEXT NOT NULL,
    UNIQUE (student, kind, value)
);

-- For changing a student's id.
CREATE INDEX attempts_of_student ON attempts (student);
CREATE INDEX log_of_student ON log (student);

-- An empty `assignment` stands for the whole course.
CREATE TABLE memberships (
    student TEXT NOT NULL,
    assignment TEXT NOT NULL,
    name TEXT NOT NULL,
    PRIMARY KEY (student, assignment)
);

-- Attempts whose platform keeps a time that the gradebook lacks, for want of a zone or a worksheet.
CREATE TABLE untimed (
    attempt INTEGER PRIMARY KEY REFERENCES attempts
);
