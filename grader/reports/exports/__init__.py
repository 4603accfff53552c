"""Marks in the forms that scripts, spreadsheets and platforms read."""
