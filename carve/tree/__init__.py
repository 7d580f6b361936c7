"""Immutable snapshots of a directory, and the edits that make smaller trees from them."""
