"""The configuration file. One registry, `kinds.KINDS`, drives reading, applying and exporting it."""
