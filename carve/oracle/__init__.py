"""What a run showed, and whether that is the failure. Standard library only: bundles carry it."""
