-- Each extension that a platform's worksheet has shown, by the platform's own clock. Reading one again is no news,
-- and so does not reverse what staff have decided since.
CREATE TABLE platform_extensions (
    assignment TEXT NOT NULL,
    student TEXT NOT NULL,
    until TEXT NOT NULL,
    PRIMARY KEY (assignment, student, until)
);
