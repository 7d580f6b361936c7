"""What carve keeps between commands, in the user's state directory."""
