"""The coordinator's side of the workers: finding a slot for each run, and getting the tree there."""
