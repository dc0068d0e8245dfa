"""Fits a conversation to one model: its history, files and tools, within the model's context."""
