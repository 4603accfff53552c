-- `contents` is a digest of what was handed in, whatever its packing and the name of the file to grade.
-- `left_out` is a JSON list of the files that were kept but not given to the checks.
ALTER TABLE attempts ADD COLUMN contents TEXT NOT NULL DEFAULT '';
ALTER TABLE attempts ADD COLUMN left_out TEXT NOT NULL DEFAULT '[]';

-- The files of an attempt as they were handed in. The bytes are in `.private/handed-in/`, named by `sha256`.
CREATE TABLE originals (
    attempt INTEGER NOT NULL REFERENCES attempts,
    name TEXT NOT NULL,
    sha256 TEXT NOT NULL,
    size INTEGER NOT NULL,
    PRIMARY KEY (attempt, name)
);

-- What each place in a download held when it was last read, so that reading it again changes nothing.
CREATE TABLE sightings (
    assignment TEXT NOT NULL,
    place TEXT NOT NULL,
    contents TEXT NOT NULL,
    PRIMARY KEY (assignment, place)
);
