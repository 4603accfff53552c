-- An assignment with no row here is open.
CREATE TABLE states (
    assignment TEXT PRIMARY KEY,
    state TEXT NOT NULL CHECK (state IN ('closed', 'final')),
    closed_at TEXT NOT NULL
);

-- Closing on the site showed students their final marks. Any final mark showed them to staff alone.
INSERT INTO states SELECT assignment, 'final', closed_at FROM closings;
INSERT OR IGNORE INTO states
SELECT assignment, 'closed', min(graded_at) FROM attempts JOIN results ON attempt = attempts.id
WHERE split = 'test' AND applied AND score IS NOT NULL GROUP BY assignment;
DROP TABLE closings;

-- The versions that the class's marks on one half were made with. Only results of these versions are applied.
CREATE TABLE standing_versions (
    assignment TEXT NOT NULL,
    split TEXT NOT NULL,
    versions TEXT NOT NULL,
    PRIMARY KEY (assignment, split)
);

-- Confinement moves no mark, and each result's body records it.
UPDATE results SET versions = replace(replace(versions, ',"confined":"True"', ''), ',"confined":"False"', '');
REPLACE INTO standing_versions
SELECT assignment, split, versions FROM attempts JOIN results ON attempt = attempts.id
WHERE applied AND score IS NOT NULL ORDER BY results.id;

-- The versions of Python and the libraries that the latest release promised to students, as JSON.
CREATE TABLE pinned_environments (
    assignment TEXT PRIMARY KEY,
    environment TEXT NOT NULL
);

-- The assignments whose groups are teams, so that one member's upload counts for all.
CREATE TABLE team_assignments (
    assignment TEXT PRIMARY KEY
);

CREATE INDEX attempts_by_work ON attempts (digest);

-- The latest time that a change of versions moved an attempt's score, so that pages can say so.
CREATE TABLE score_moves (
    attempt INTEGER NOT NULL REFERENCES attempts,
    split TEXT NOT NULL,
    score REAL NOT NULL,
    max_score REAL NOT NULL,
    cause TEXT NOT NULL,
    PRIMARY KEY (attempt, split)
);
