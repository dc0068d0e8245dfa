"""What drives a conversation: its user's actions, the steps of a turn, and the runner that asks the model."""
