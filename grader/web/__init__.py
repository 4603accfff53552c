"""The submission site: one process that takes uploads, grades them and shows the results."""
