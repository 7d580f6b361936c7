import shutil

import pytest


@pytest.mark.skipif(not (shutil.which("gcc") and shutil.which("gdb")), reason="needs gcc and gdb")
@pytest.mark.parametrize("kind", ["user", "landlock", "none"])
def test_a_stack_is_taken_under_any_confinement(machine, make_tree, kind):
    source = make_tree({"a.c": "int get(int *at) { return *at; }\nint main(void) { get(0); }\n"})
    found = machine.carve("check", source, "--", "gcc a.c -o a && exec ./a")
    assert found["conditions"][-1] == "SIGSEGV (null pointer) in get < main"
