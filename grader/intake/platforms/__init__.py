"""One reader for each layout of download. Each sorts entries into attempts and opens no student's work."""
