"""carve minimize: cutting one input of a command."""
