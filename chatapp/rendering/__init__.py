"""Markdown, code and maths as HTML that can do nothing but be read."""
