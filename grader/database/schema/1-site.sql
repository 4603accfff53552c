-- The submission site. Tokens and sessions are stored only as SHA-256 digests.

-- A column named `student` follows a student whose id changes, so staff have their own.
CREATE TABLE tokens (
    digest TEXT PRIMARY KEY,
    student TEXT UNIQUE,
    staff TEXT UNIQUE,
    CHECK ((student IS NULL) != (staff IS NULL))
);

CREATE TABLE sessions (
    digest TEXT PRIMARY KEY,
    token TEXT NOT NULL REFERENCES tokens ON DELETE CASCADE,
    expires_at TEXT NOT NULL
);
CREATE INDEX sessions_by_token ON sessions (token);

-- The receipt of an attempt that came through the site. `sha256` is of the file as it was sent.
-- `sent_again` is 1 while the attempt is chosen only because the student sent the same work again.
CREATE TABLE uploads (
    attempt INTEGER PRIMARY KEY REFERENCES attempts,
    file_name TEXT NOT NULL,
    size INTEGER NOT NULL,
    sha256 TEXT NOT NULL,
    sent_again INTEGER NOT NULL DEFAULT 0
);

CREATE TABLE daily_limits (
    assignment TEXT PRIMARY KEY,
    uploads INTEGER NOT NULL
);

CREATE TABLE closings (
    assignment TEXT PRIMARY KEY,
    closed_at TEXT NOT NULL
);

CREATE TABLE pseudonyms (
    assignment TEXT NOT NULL,
    student TEXT NOT NULL,
    pseudonym TEXT NOT NULL,
    PRIMARY KEY (assignment, student)
);
