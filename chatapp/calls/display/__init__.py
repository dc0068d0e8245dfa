"""A call as people and API clients see it."""
