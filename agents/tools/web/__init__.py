"""Tools that make HTTP requests, and what they share."""
