"""A call while it runs: its task, its questions to its user, and the files that it returns."""
