-- The place that a due date was given in, such as America/New_York. It is empty if only an offset was given.
ALTER TABLE due_dates ADD COLUMN place TEXT NOT NULL DEFAULT '';

-- Whether the staff chose the attempt that counts. Before this format, only the log said who did.
ALTER TABLE choices ADD COLUMN by_staff INTEGER NOT NULL DEFAULT 0;
UPDATE choices SET by_staff = 1 WHERE (
    SELECT actor NOT IN (SELECT student FROM people) FROM log
    WHERE log.assignment = choices.assignment AND log.student = choices.student AND kind = 'attempt chosen'
    ORDER BY log.id DESC LIMIT 1
);

-- For finding an assignment's newest attempts without reading those of the others.
CREATE INDEX attempts_by_assignment ON attempts (assignment);
