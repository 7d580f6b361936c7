"""Passes that look inside lines, and may put text in. Each is written once, over the syntax tree.

source.py    a file as nodes, and the edit that a change to its text makes
nodes.py     delete a node, lift one of its descendants, or replace it by the simplest of its kind
bindings.py  what a node defines, and what a name is used for
inlining.py  a variable, a type, a function or a base class gives way to its text
tidying.py   shorter names, fewer tokens and less space

A rewrite is an edit like any other: spans of the snapshot's bytes, which merge with all others.
Text that it puts in can be cut only in the next generation, which the search then starts.
"""
