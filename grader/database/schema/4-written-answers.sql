-- What each attempt holds for each part that is marked by hand. `digest` is 'blank' where nothing was written.
-- `words` has one byte for each of its first words, by which nearly identical answers are found.
CREATE TABLE answers (
    attempt INTEGER NOT NULL REFERENCES attempts,
    name TEXT NOT NULL,
    digest TEXT NOT NULL,
    words BLOB NOT NULL,
    PRIMARY KEY (attempt, name)
);
CREATE INDEX answers_by_digest ON answers (digest);

-- `pieces` is the MessagePack form of a list of `intake.pieces.Piece`.
CREATE TABLE answer_contents (
    digest TEXT PRIMARY KEY,
    pieces BLOB NOT NULL
);

-- Earlier formats showed students every hand mark at once.
ALTER TABLE parts ADD COLUMN published INTEGER NOT NULL DEFAULT 0;
UPDATE parts SET published = id IN (SELECT part FROM part_marks);

-- An id is never used again, since a page that was open all along may still send it.
CREATE TABLE rubric_items (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    part INTEGER NOT NULL REFERENCES parts ON DELETE CASCADE,
    text TEXT NOT NULL,
    points REAL NOT NULL,
    takes_off INTEGER NOT NULL,
    retired INTEGER NOT NULL DEFAULT 0
);

-- A mark is for the `answer` with that digest. Where that is empty, it holds whatever the student hands in.
-- Its points are not stored. They follow from `items`, which is a JSON list of rubric items, and from `adjustment`.
CREATE TABLE hand_marks (
    part INTEGER NOT NULL REFERENCES parts ON DELETE CASCADE,
    student TEXT NOT NULL,
    answer TEXT NOT NULL,
    items TEXT NOT NULL,
    adjustment REAL,
    comment TEXT NOT NULL,
    marker TEXT NOT NULL,
    marked_at TEXT NOT NULL,
    PRIMARY KEY (part, student, answer)
);
INSERT INTO hand_marks SELECT part, student, '', '[]', points, comment, '', '' FROM part_marks;
DROP TABLE part_marks;

-- `about` is the name of a part if `is_part`, and otherwise the id of a check. `reply` is NULL until staff answer.
CREATE TABLE regrade_requests (
    id INTEGER PRIMARY KEY,
    assignment TEXT NOT NULL,
    student TEXT NOT NULL,
    attempt INTEGER REFERENCES attempts,
    split TEXT NOT NULL,
    is_part INTEGER NOT NULL,
    about TEXT NOT NULL,
    title TEXT NOT NULL,
    text TEXT NOT NULL,
    asked_at TEXT NOT NULL,
    reply TEXT,
    replier TEXT,
    replied_at TEXT
);
CREATE INDEX regrade_requests_by_assignment ON regrade_requests (assignment);

-- The least that a check gives an attempt, since staff gave points back. A check that is mended later adds none twice.
CREATE TABLE granted_points (
    attempt INTEGER NOT NULL REFERENCES attempts,
    check_id TEXT NOT NULL,
    points REAL NOT NULL,
    PRIMARY KEY (attempt, check_id)
);
