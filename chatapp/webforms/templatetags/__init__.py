"""Template tags of the guards."""
