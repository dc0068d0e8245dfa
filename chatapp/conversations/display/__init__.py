"""Conversations as pages, API clients and exported files show them."""
