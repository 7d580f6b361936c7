"""Replaying a failure without carve. Standard library only: bundles and results carry it."""
