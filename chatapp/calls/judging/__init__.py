"""What a call needs before it may run. Nothing here changes a call."""
