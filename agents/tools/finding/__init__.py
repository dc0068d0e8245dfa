"""How a model finds the right tool among many."""
