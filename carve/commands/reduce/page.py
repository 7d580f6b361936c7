"""REPRO.md: the whole reproduction on one page, to paste into an issue."""

import os
import shlex

from carve.commands.reduce.replay import plan_of, redactor_of
from carve.commands.reduce.result import ReduceResult
from carve.commands.reduce.sharing import Sharing, sharing_of
from carve.commands.reduce.short import command_notes, order_notice
from carve.coordinator.reduction import Reduction, Status
from carve.display import code_span, fenced, show_command
from carve.oracle.versions import Versions
from carve.report.listing import describe_opaque, describe_private, survivors
from carve.tree.delta import render
from carve.tree.file_types import file_type
from carve.tree.snapshot import Kind
from carve.tree.text import decode
from carve.tree.tree import Tree
from carve.units import plural

# Within what GitHub takes as a job summary.
_INLINED_BYTES = 512 << 10
_LISTED_FILES = 300
_DUMPED_BYTES = 2048
_REPLAY = (
    "`sh .carve/repro.sh` runs it in a temporary copy, and exits 1 if it fails the same way, "
    "0 if it passes, and 2 otherwise."
)


def repro_page(reduction: Reduction, result: ReduceResult, setup: str | None) -> str:
    show = redactor_of(reduction).show
    package = result.versions and result.versions.raised_in
    parts = [
        "# Reproduction" + (f" of an error inside {code_span(package)}" if package else ""),
        *map(show, order_notice(result.tests)),
        _summary(result),
        *_cause(result),
        "## Command",
        fenced(show(show_command(result.command)), "sh"),
        *([_REPLAY] if result.path else []),
        *map(show, result.one_file.describe(code_span) if result.one_file else ()),
        *command_notes(reduction, result.tests, show),
        *map(show, _prerequisites(reduction, result, setup)),
        "## Failure",
        "\n".join(f"- {code_span(show(condition))}" for condition in result.conditions),
    ]
    if result.rate_before:
        after = f", and in {result.rate_after} after it" if result.rate_after else ""
        parts.append(f"It showed in {result.rate_before} before the reduction{after}.")
    if reduction.final_output.strip():
        parts.append(fenced(show(reduction.final_output.strip("\n")), "text"))
    parts += map(show, _versions(result.versions)) if result.versions else ()
    return "\n\n".join([*parts, "## Files", *_files(reduction.best, sharing_of(reduction))]) + "\n"


def _summary(result: ReduceResult) -> str:
    before, after = result.before, result.after
    text = (
        f"carve reduced {plural(before.files, 'file')} and {plural(before.lines, 'line')} to "
        f"{plural(after.files, 'file')} and {plural(after.lines, 'line')}."
    )
    text += f" The cause is {result.cause}: {result.cause.explain()}."
    if result.status is not Status.COMPLETED:
        text += " It stopped early, so more may be cut."
    if not result.verified:
        text += " This tree reproduced the failure, but was not checked again once written."
    return text


def _cause(result: ReduceResult) -> list[str]:
    if not result.proof:
        return []
    how = (
        "`patch -R -p1 <.carve/cause.patch` takes it out of the whole project, and "
        "`sh .carve/repro.sh --passing` runs this result without it."
    )
    patch = fenced(result.proof.patch, "diff")
    return ["## Cause", result.proof.describe(code_span), patch, *[how] * bool(result.path)]


def _prerequisites(reduction: Reduction, result: ReduceResult, setup: str | None) -> list[str]:
    tree = reduction.best
    items = [
        f"{code_span(path)} from the original project. It was not reduced: link it or install it."
        for path in result.prerequisites
    ]
    required = plan_of(reduction, setup).required_env
    items += [f"The environment variable {code_span(name)}." for name in required]
    if setup:
        items.append(f"A machine that was set up with {code_span(setup)}.")
    trace = reduction.baseline.trace
    if trace and trace.import_paths:
        setting = code_span("PYTHONPATH=" + shlex.quote(":".join(trace.import_paths)))
        items.append(f"{setting}, or Python imports the original through its editable install.")
    for path in tree.layout:
        entry = tree.snapshot.entries[path]
        if entry.names_origin and any(
            os.fsencode(o) in tree.read(path) for o in tree.snapshot.origins
        ):
            items.append(f"{code_span(path)} names the original directory. Point it at this one.")
    items += filter(None, (check.promise(code_span) for check in reduction.judge.checks))
    return ["## Prerequisites", "\n".join(f"- {item}" for item in items)] if items else []


def _versions(versions: Versions) -> list[str]:
    rows = {
        "System": [versions.system],
        "Programs": versions.programs,
        "Python packages": versions.python_packages,
        "Node packages": versions.node_packages,
    }
    items = (f"- {what}: {', '.join(map(code_span, row))}" for what, row in rows.items() if row)
    return ["## Versions", "\n".join(items)]


def _files(tree: Tree, sharing: Sharing) -> list[str]:
    entries, paths = tree.snapshot.entries, survivors(tree)
    parts, room = [], _INLINED_BYTES
    for path in paths[:_LISTED_FILES]:
        entry, size = entries[path], tree.size_of(path)
        if entry.kind is Kind.LINK:
            body = f"A link to {code_span(sharing.redactor.show(entry.target))}."
        elif why := sharing.files.why(path):
            body = describe_private(why) + "."
        elif not entry.lines:
            body = describe_opaque(tree, path) + "."
            if tree.layout[path] and 0 < size <= _DUMPED_BYTES:
                dump = _shown(tree, path, sharing).hex("\n", -32)
                body += f" `xxd -r -p` makes it from this:\n\n{fenced(dump, 'text')}"
        elif not size:
            body = "An empty file."
        elif size > room:
            body = f"{plural(tree.lines(path), 'line')}: too long to show here."
        else:
            room -= size
            body = fenced(decode(_shown(tree, path, sharing)), file_type(path))
        parts += [f"### {code_span(path)}", body]
    if len(paths) > _LISTED_FILES:
        parts.append(f"And {len(paths) - _LISTED_FILES:,} more.")
    return parts


def _shown(tree: Tree, path: str, sharing: Sharing) -> bytes:
    """Blanked before it is cut, since a cut may leave only a piece of a secret."""
    blank = sharing.redactor.blank  # And again, since a rewrite may have copied one.
    return blank(render(blank(tree.original(path)), tree.layout[path]))
