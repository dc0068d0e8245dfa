"""Routines: prompts that are run as a user, on a schedule or on a request."""
