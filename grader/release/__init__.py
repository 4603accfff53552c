"""Build what students receive, and prove that it holds no secret."""
