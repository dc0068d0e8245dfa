"""A model on this computer, for trying Countersign without a key. `server` and `smollm` are its own process."""
