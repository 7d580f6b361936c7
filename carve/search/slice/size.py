"""The code that is too large to be sliced."""

from collections.abc import Iterable

from carve.search.passes.halves import fits_in_memory
from carve.search.slice.files import code_language
from carve.tree.tree import Tree


def too_large_to_slice(tree: Tree, opened: Iterable[str] | None) -> str | None:
    """A file of code that the run opened, and that would take gigabytes to read."""
    paths = tree.layout.keys() & (tree.layout if opened is None else opened)
    large = (path for path in sorted(paths) if tree.lines(path) and not fits_in_memory(tree, path))
    return next((path for path in large if code_language(tree, path)), None)
