"""From each kind of file to a grid of cells."""
