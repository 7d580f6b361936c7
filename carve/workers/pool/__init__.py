"""The coordinator's side of the workers: finding each run a slot, and sending it the tree."""
