"""Finds the passages that answer a query: by their words, and by their embeddings."""
