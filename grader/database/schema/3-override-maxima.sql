-- `out_of` is the maximum that a total was set under. It is NULL if nothing had been graded by then.
ALTER TABLE overrides ADD COLUMN out_of REAL;
ALTER TABLE overrides ADD COLUMN extra_credit INTEGER NOT NULL DEFAULT 0;

-- Earlier formats did not record it, so their overrides are taken to be out of the present maximum.
UPDATE overrides SET out_of = round(
    (
        SELECT max_score FROM attempts JOIN results ON attempt = attempts.id
        WHERE attempts.assignment = overrides.assignment AND applied AND score IS NOT NULL
        ORDER BY split = 'test' DESC, results.id DESC LIMIT 1
    ) + (SELECT total(max_points) FROM parts WHERE parts.assignment = overrides.assignment),
    2
);
