"""carve bundle: writing a directory that replays a failure."""
