"""What happened: the tree of messages, its turns and files, and how they are searched, shared and shown."""
