"""Read and write the tables that people and platforms save, as CSV, TSV or .xlsx."""
