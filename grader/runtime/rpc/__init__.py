"""Call a student's code that runs in another process, and carry the results back as plain data."""
