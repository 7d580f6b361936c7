"""carve reduce, and carve check, which makes its first runs."""
