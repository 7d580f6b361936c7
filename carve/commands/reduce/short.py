"""What a result says of the tests that show its failure."""

import os
import re
from collections.abc import Callable
from dataclasses import dataclass

from carve.coordinator.choosing import has_passed
from carve.coordinator.reduction import Reduction
from carve.display import code_span, fenced, show_command
from carve.oracle.selecting import RUNNERS

# Their value is a path that selects no tests.
_TAKES_A_PATH = ("--cov", "--rootdir", "--root", "--dir", "--ignore", "--deselect", "-r", "-I")


@dataclass(frozen=True)
class Tests:
    """The tests that the runs were narrowed to."""

    failing: str
    needs: tuple[str, ...]  # Those that must run before it.
    passes_alone: bool
    command: tuple[str, ...]  # It runs only these.


def tests_of(reduction: Reduction, mask: Callable[[str], str] = str) -> Tests | None:
    if not (found := reduction.narrowing.found):
        return None
    runner = RUNNERS[found.choice.runner]
    command = (*_start(reduction), *found.choice.order, *runner.arguments(found.choice))
    return Tests(
        mask(runner.show(found.test)),
        tuple(mask(runner.show(test)) for test in found.needs),
        bool(found.alone and has_passed(found.alone, found.test)),
        tuple(map(mask, command)),
    )


def _start(reduction: Reduction) -> tuple[str, ...]:
    """The user's command without the tests that it names, or else the runner's usual one."""
    found, argv = reduction.narrowing.found, reduction.judge.task.argv
    assert found
    runner, layout = RUNNERS[found.choice.runner], reduction.whole.layout
    program = {"django": "manage.py", "maven": "mvn"}.get(runner.name, runner.name)
    at = next((at for at, word in enumerate(argv) if os.path.basename(word) == program), None)
    if at is None or "--" in argv[at:]:
        return runner.command
    if not any(
        test.file in "".join(runner.arguments(found.choice))
        for test in found.choice.tests
        if test.file
    ):
        return argv

    def names_tests(index: int) -> bool:
        path = os.path.normpath(argv[index].partition("::")[0])
        is_folder = path == "." or (path in layout and "." not in os.path.basename(path))
        is_tests = is_folder or bool(re.search(runner.files, path))
        return is_tests and not path.startswith("-") and argv[index - 1] not in _TAKES_A_PATH

    return tuple(word for index, word in enumerate(argv) if index <= at or not names_tests(index))


def order_notice(tests: Tests | None) -> list[str]:
    """For the top of REPRO.md."""
    if not tests or not (tests.needs or tests.passes_alone):
        return []
    alone = "passes alone" if tests.passes_alone else "fails in another way alone"
    needs = ", ".join(map(code_span, tests.needs))
    when = f"after {needs}" if needs else "once another test file has been loaded"
    return [
        f"**This failure depends on order.** {code_span(tests.failing)} {alone}, and fails {when}."
    ]


def command_notes(
    reduction: Reduction, tests: Tests | None, show: Callable[[str], str]
) -> list[str]:
    """For under the command."""
    notes = []
    if order := reduction.narrowing.order:
        notes.append(
            f"The order of the tests was held fixed by giving the runner "
            f"{code_span(' '.join(order.order))}. Add that to the command."
        )
    if tests:
        what = "these tests" if tests.needs else "the failing test"
        notes += [f"To run only {what}:", fenced(show(show_command(tests.command)), "sh")]
    return notes
