-- The staff's decisions. None refers to a result, so a regrade leaves them alone. The log keeps their history.

-- `due` is ISO 8601 with the offset that it was given in.
CREATE TABLE due_dates (
    assignment TEXT PRIMARY KEY,
    due TEXT NOT NULL
);

CREATE TABLE late_policies (
    assignment TEXT PRIMARY KEY,
    percent REAL NOT NULL,
    hours REAL NOT NULL,
    cap REAL NOT NULL,
    grace_minutes REAL NOT NULL,
    of_maximum INTEGER NOT NULL
);

-- An extension with no `due` waives lateness altogether.
CREATE TABLE extensions (
    assignment TEXT NOT NULL,
    student TEXT NOT NULL,
    due TEXT,
    reason TEXT NOT NULL,
    PRIMARY KEY (assignment, student)
);

-- When an attempt was handed in, as stated by staff. It takes the place of the platform's time.
CREATE TABLE stated_times (
    attempt INTEGER PRIMARY KEY REFERENCES attempts,
    submitted_at TEXT NOT NULL
);

CREATE TABLE overrides (
    assignment TEXT NOT NULL,
    student TEXT NOT NULL,
    total REAL NOT NULL,
    reason TEXT NOT NULL,
    PRIMARY KEY (assignment, student)
);

CREATE TABLE parts (
    id INTEGER PRIMARY KEY,
    assignment TEXT NOT NULL,
    name TEXT NOT NULL,
    max_points REAL NOT NULL,
    UNIQUE (assignment, name)
);

CREATE TABLE part_marks (
    part INTEGER NOT NULL REFERENCES parts ON DELETE CASCADE,
    student TEXT NOT NULL,
    points REAL NOT NULL,
    comment TEXT NOT NULL,
    PRIMARY KEY (part, student)
);

-- Whether a piece of work copies the reference. `examined_with` covers the reference and the method.
CREATE TABLE reference_copies (
    assignment TEXT NOT NULL,
    digest TEXT NOT NULL REFERENCES works,
    examined_with TEXT NOT NULL,
    is_copy INTEGER NOT NULL,
    PRIMARY KEY (assignment, digest)
);
