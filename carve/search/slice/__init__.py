"""The slice: the cuts that leave all that the failure depends on. See docs/internals/slice.md.

marks.py       makes code report that it runs, in the languages that have no tracer
execution.py   what a traced run did
files.py       which files are code, and which files a statement names
wording.py     what the text of a statement says about it
program.py     which definitions a name leads to, and which of them ran
effects.py     what a statement can change
roles.py       which code is a test, and which test fails
statements.py  whether anything can depend on a statement
registries.py  what is found through a registry, and not by its name
distances.py   marking units outwards from what ran
uses.py        which definitions stay because kept code names them
contents.py    what stays of all that a kept file, type or function holds
reach.py       what stays: all that ran for the failure, and what a fix would soon need
listing.py     the rest, as edits for the search
"""
