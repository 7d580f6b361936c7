"""Which commit to try next, and when to stop. No I/O and no clock.

A commit is a position in a line of history: 0 is the good one, and `last` the bad one.
"""
