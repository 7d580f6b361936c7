"""Taking the stack of a process that crashes. Standard library only: bundles carry it."""
