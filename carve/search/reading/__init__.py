"""Turning a file into an outline: the parts that could go, and the names that tie them."""
