"""Sums of what models and tools were used for, and their tables and charts."""
