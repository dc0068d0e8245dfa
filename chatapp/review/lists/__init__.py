"""The lists that reviewers filter, page through and export."""
