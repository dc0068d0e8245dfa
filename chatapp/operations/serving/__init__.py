"""A serving process: its HTTP server, its probes, and its work in the background."""
