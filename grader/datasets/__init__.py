"""Make, split and store an assignment's data."""
