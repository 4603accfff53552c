-- Format 1 kept withdrawals and the digest of the sealed data only as text in the log. This is the last time that
-- the log is read for them.

ALTER TABLE attempts ADD COLUMN withdrawn INTEGER NOT NULL DEFAULT 0;

-- The latest entry about an attempt decides. The colon keeps record 1 apart from record 12. Whenever an attempt
-- moved to another student id, these entries moved with it.
UPDATE attempts SET withdrawn = 1 WHERE 'attempt withdrawn' = (
    SELECT kind FROM log
    WHERE log.student = attempts.student AND kind IN ('attempt withdrawn', 'attempt restored')
        AND detail GLOB 'record ' || attempts.id || ':*'
    ORDER BY log.id DESC LIMIT 1
);

-- The data set that `grader data` last sealed. This row outlives the data's files, and so shows that they were lost.
CREATE TABLE sealed_data (
    assignment TEXT PRIMARY KEY,
    digest TEXT NOT NULL
);

INSERT INTO sealed_data (assignment, digest)
SELECT assignment, substr(detail, 1, 64) FROM log
WHERE id IN (SELECT max(id) FROM log WHERE kind = 'data sealed' GROUP BY assignment);
