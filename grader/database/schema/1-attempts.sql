-- No work, attempt, result or log entry is ever deleted.

-- `content` is the MessagePack form of an `intake.submission.Work`.
CREATE TABLE works (
    digest TEXT PRIMARY KEY,
    content BLOB NOT NULL
);

-- Times are ISO 8601 in UTC.
CREATE TABLE attempts (
    id INTEGER PRIMARY KEY,
    assignment TEXT NOT NULL,
    student TEXT NOT NULL,
    digest TEXT NOT NULL REFERENCES works,
    submitted_at TEXT,
    flagged_late INTEGER NOT NULL,
    origin TEXT NOT NULL,
    problem TEXT NOT NULL,
    recorded_at TEXT NOT NULL
);
CREATE INDEX attempts_by_student ON attempts (assignment, student);

CREATE TABLE choices (
    assignment TEXT NOT NULL,
    student TEXT NOT NULL,
    attempt INTEGER NOT NULL REFERENCES attempts,
    PRIMARY KEY (assignment, student)
);

-- `fingerprint` covers everything but the work that can move a mark; `versions` spells it out, as JSON.
-- `body` is the JSON form of a `grading.result.Result`. A regrade that is only previewed has `applied` 0.
CREATE TABLE results (
    id INTEGER PRIMARY KEY,
    attempt INTEGER NOT NULL REFERENCES attempts,
    split TEXT NOT NULL CHECK (split IN ('quiz', 'test')),
    fingerprint TEXT NOT NULL,
    applied INTEGER NOT NULL,
    score REAL,
    max_score REAL NOT NULL,
    graded_at TEXT NOT NULL,
    versions TEXT NOT NULL,
    body BLOB NOT NULL
);
CREATE INDEX results_by_attempt ON results (attempt, split);

CREATE TABLE log (
    id INTEGER PRIMARY KEY,
    at TEXT NOT NULL,
    actor TEXT NOT NULL,
    assignment TEXT NOT NULL,
    student TEXT NOT NULL,
    kind TEXT NOT NULL,
    detail TEXT NOT NULL
);
