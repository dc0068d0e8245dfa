"""What a model is sent for each response: the branch, its attachments, the tools on offer, and a summary."""
