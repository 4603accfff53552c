"""The hidden checks. They run in the grader and reach a submission only through stand-ins."""
