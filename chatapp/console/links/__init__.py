"""The pages on which an administrator sets and tries a tool's links: its preview and its undo."""
