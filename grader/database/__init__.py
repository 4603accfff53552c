"""The course's SQLite file and its schema. The `gradebook` package holds the rules for what is stored in it."""
