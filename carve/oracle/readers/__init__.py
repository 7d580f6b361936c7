"""Readers of what languages, compilers and unknown tools print."""
