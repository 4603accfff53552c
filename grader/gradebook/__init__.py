"""The course's SQLite record of attempts, results and decisions."""
