"""Each pass lists edits. One planner groups, splits and orders the edits of all of them."""
