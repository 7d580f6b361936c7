"""The commands that record trials and read them: run, compare, verify, inspect and artifacts."""
