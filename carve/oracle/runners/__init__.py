"""A file for each test runner that carve knows by name."""
