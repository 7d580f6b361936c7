import ast
from collections import Counter
from pathlib import Path

import carve


def test_no_class_name_is_used_twice():
    trees = (ast.parse(path.read_bytes()) for path in Path(carve.__file__).parent.rglob("*.py"))
    names = Counter(n.name for tree in trees for n in ast.walk(tree) if isinstance(n, ast.ClassDef))
    assert [name for name, count in names.items() if count > 1] == []
