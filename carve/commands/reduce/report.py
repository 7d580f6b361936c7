"""A reduction's HTML report: what it is told, and where it may be written."""

import os
from collections.abc import Callable
from pathlib import Path

from carve.commands.reduce.result import ReduceResult
from carve.commands.reduce.sharing import sharing_of
from carve.coordinator.reduction import Reduction, Status
from carve.display import show_command
from carve.errors import CarveError
from carve.report.listing import Discretion
from carve.report.page import SIGNATURE, Edits, Sample, Story, render


def shared_report(reduction: Reduction, result: ReduceResult, show: Callable[[str], str]) -> str:
    """Only the result's own output is shown, since that of a larger tree may quote cut lines."""
    return render(_story(reduction, result, reduction.final_output, show), with_cut_text=False)


def write_report(path: Path, reduction: Reduction, result: ReduceResult) -> None:
    output = reduction.final_output if result.verified else reduction.judge.last_failure
    page = render(
        _story(reduction, result, output, sharing_of(reduction).redactor.mask), with_cut_text=True
    )
    try:
        path.write_text(page, encoding="utf-8")
    except OSError as error:
        kept = f"The result is in {result.path}" if result.path else "Add --resume to try again"
        raise CarveError(f"cannot write --report {path}: {error.strerror}. {kept}") from error


def require_report_place(path: Path) -> None:
    if path.is_dir() or not path.absolute().parent.is_dir():
        raise CarveError(f"--report {path}: not a file in an existing directory")
    if not os.access(path if path.exists() else path.absolute().parent, os.W_OK):
        raise CarveError(f"--report {path}: not writable")
    if path.is_file():
        with path.open("rb") as file:
            start = file.read(1024)
        if start and SIGNATURE not in start:
            raise CarveError(f"--report {path} exists, and carve did not make it. Choose another")


def _story(
    reduction: Reduction, result: ReduceResult, output: str, show: Callable[[str], str]
) -> Story:
    journal, sharing, remarks = reduction.journal, sharing_of(reduction), []
    if result.rate_before:
        after = f", and in {result.rate_after} after it" if result.rate_after else ""
        remarks.append(f"It showed in {result.rate_before} before the reduction{after}.")
    remarks += filter(None, (check.promise(str) for check in reduction.judge.checks))
    remarks += result.one_file.describe() if result.one_file else ()
    if result.prerequisites:
        remarks.append(f"Used as they were, and not reduced: {', '.join(result.prerequisites)}")
    if result.stopped_by:
        remarks.append("A fault ended the reduction early.")
    return Story(
        tree=reduction.best,
        before=result.before,
        command=show(show_command(result.command)),
        conditions=list(map(show, result.conditions)),
        output=show(output),
        verified=result.verified,
        completed=result.status is Status.COMPLETED,
        remarks=list(map(show, remarks)),
        runs=result.runs,
        cached=result.cached,
        seconds=result.seconds,
        samples=[Sample(m.seconds, m.size, m.busy, m.slots, m.nodes) for m in journal.moments],
        edits=[Edits(kind, t.tried, t.reproduced, t.lines) for kind, t in journal.kinds.items()],
        cause=result.proof.describe() if result.proof else "",
        patch=result.proof.patch if result.proof else "",
        discretion=Discretion(sharing.files.why, sharing.redactor.blank),
    )
