"""A course folder: its assignments, its secret and its sealed data."""
