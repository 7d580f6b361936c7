"""A node's side of the workers: its slots, and the processes that run in them."""
