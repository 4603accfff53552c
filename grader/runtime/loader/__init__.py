"""Read a student's module or notebook, and run only the statements that its definitions need."""
