"""A conversation's files: its attachments, what its calls leave behind, and what they may send."""
