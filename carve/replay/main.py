"""What repro.py does, once it has unpacked the engine."""

import argparse
import contextlib
import os
from collections import Counter
from dataclasses import replace
from pathlib import Path

from carve.display import printable
from carve.errors import CarveError
from carve.evidence.folders import new_id, read_record
from carve.evidence.recorder import Recorder
from carve.evidence.records import Recipe, Trial
from carve.evidence.summary import describe_trial
from carve.oracle.criteria import Criteria, Outcome
from carve.oracle.observation import Observation
from carve.replay.copy import enclosing_project, find_prerequisites, snapshot_of, source_of
from carve.replay.manifest import MANIFEST_FILE, Manifest, ManifestItem, describe, differences, walk
from carve.replay.plan import PASSING_PATCH, PLAN_FILE, ReplayPlan
from carve.replay.redaction import spell
from carve.replay.trials import Trials
from carve.tree.blobs import Blobs
from carve.units import parse_duration, plural, show_duration
from carve.workers.sandbox import NO_SANDBOX, Mechanism, denied_path, writable_paths

NOT_REPRODUCED, REPRODUCED, INCONCLUSIVE = 0, 1, 2
_NAMES_SHOWN = 10
_WORDS = {Outcome.TARGET: "failed as recorded", Outcome.HEALTHY: "passed"}


def main(home: Path, scratch: Path, arguments: list[str]) -> int:
    """`home` holds repro.py, and `scratch` is removed afterwards."""
    options = _parser().parse_args(arguments)
    try:
        return _replay(home, scratch, options)
    except (CarveError, OSError) as error:
        _say(f"Inconclusive: {error}")
        return INCONCLUSIVE


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="repro.py",
        description="Replay a recorded failure in a temporary copy. "
        "Exits 1 if it reproduces, 0 if it does not, and 2 if that cannot be told.",
    )
    add = parser.add_argument
    add("--repeat", type=int, metavar="N", help="run so many trials")
    add("--timeout", metavar="DURATION", help="for one trial, such as 30s or 10m")
    add("--command", metavar="TEXT", help="run this shell command instead")
    add("--passing", action="store_true", help="apply passing.patch, which takes the cause out")
    add("--project", type=Path, metavar="DIR", help="take prerequisites from this directory")
    add("--setup", action="store_true", help="run the recorded set-up command first")
    add(
        "--writable",
        action="append",
        default=[],
        metavar="PATH",
        help="let the command change this",
    )
    add("--no-sandbox", action="store_true", help="let the command change anything")
    add("--allow-changes", action="store_true", help="replay the files as they are, to try a fix")
    add("--artifacts", type=Path, metavar="DIR", help="keep every trial's output under DIR")
    return parser


def _say(text: str) -> None:
    with contextlib.suppress(BrokenPipeError):
        os.write(1, (printable(text) + "\n").encode())


def _replay(home: Path, scratch: Path, options: argparse.Namespace) -> int:
    manifest = read_record(home / MANIFEST_FILE, Manifest)
    root = (home / manifest.root).resolve()
    if not options.allow_changes and (changes := list(differences(root, manifest))):
        more = " and more" if changes[_NAMES_SHOWN:] else ""
        raise CarveError(
            f"{', '.join(changes[:_NAMES_SHOWN])}{more}. "
            "To replay the files as they are, add --allow-changes"
        )
    plan = _adjusted(read_record(home / PLAN_FILE, ReplayPlan), options)
    if options.passing:
        if not (source_of(root, plan) / PASSING_PATCH).exists():
            raise CarveError(f"--passing needs {PASSING_PATCH}, which only a proven cause has")
        patching = f"patch --batch --forward --no-backup-if-mismatch -p1 <{PASSING_PATCH}"
        plan = replace(plan, experiment=replace(plan.experiment, prepare=patching))
    if unset := [name for name in plan.required_env if name not in os.environ]:
        raise CarveError(f"set {', '.join(unset)}: the command needs it, and no value was shared")
    project = options.project.resolve(True) if options.project else enclosing_project(root, plan)
    found = find_prerequisites(root, plan, project)
    lacks = [
        f"{path} is missing: link or install it in {source_of(root, plan)}, or give --project"
        for path in plan.prerequisites
        if path not in found
    ]
    if plan.experiment.setup and not options.setup:
        lacks.append(f"`{spell(plan.experiment.setup)}` was not run: --setup runs it")
    items = _present(home, root, plan) if options.allow_changes else manifest.files
    with contextlib.ExitStack() as stack:
        blobs = stack.enter_context(contextlib.closing(Blobs(scratch / "blobs")))
        snapshot = snapshot_of(root, plan, items, found, project, blobs)
        artifacts = options.artifacts or (plan.artifacts and home / plan.artifacts)
        recorder = _recorder(artifacts, plan, source_of(root, plan)) if artifacts else None
        tally = _Tally(plan, recorder and stack.enter_context(recorder))
        Trials(plan, snapshot, blobs, _say).run(scratch, options.setup, tally.record)
    return tally.conclude(lacks)


def _adjusted(plan: ReplayPlan, options: argparse.Namespace) -> ReplayPlan:
    if options.repeat is not None:
        if options.repeat < 1:
            raise CarveError("--repeat must be at least 1")
        plan = replace(plan, repeat=options.repeat)
    if options.timeout:
        plan = replace(plan, timeout=parse_duration(options.timeout))
    if options.command:
        argv = ("/bin/sh", "-c", options.command)
        plan = replace(plan, experiment=replace(plan.experiment, argv=argv))
    sandbox = plan.experiment.sandbox
    given = writable_paths(options.writable)
    sandbox = replace(sandbox, writable=(*sandbox.writable, *given))
    sandbox = NO_SANDBOX if options.no_sandbox else sandbox
    return replace(plan, experiment=replace(plan.experiment, sandbox=sandbox))


def _present(home: Path, root: Path, plan: ReplayPlan) -> list[ManifestItem]:
    source = source_of(root, plan)
    others = (home, home / (plan.artifacts or ""), *(source / p for p in plan.prerequisites))
    paths = walk(root, {os.path.relpath(path, root) for path in others})
    return [describe(root, path) for path in paths if "__pycache__" not in path.split("/")]


def _recorder(parent: Path, plan: ReplayPlan, source: Path) -> Recorder | None:
    experiment = plan.experiment.with_text(spell)
    recipe = Recipe(
        experiment.argv,
        str(source),
        experiment.criteria[0],
        plan.repeat,
        plan.timeout,
        concurrency=plan.concurrency,
        max_output_bytes=plan.max_output_bytes,
        max_total_output_bytes=plan.max_total_output_bytes,
    )
    try:
        return Recorder(parent / new_id(), recipe)
    except CarveError:
        _say(f"Cannot write {parent}, so no output is kept. --artifacts names another place.")
        return None


def _is_distinct(criteria: Criteria) -> bool:
    """Whether the failure can be told from a command that merely could not get going."""
    by_text = criteria.patterns or criteria.fingerprint or criteria.test
    return bool(by_text) or criteria.exit_code not in (None, 1, 2, 126, 127)


class _Tally:
    def __init__(self, plan: ReplayPlan, recorder: Recorder | None) -> None:
        self._plan, self._recorder = plan, recorder
        self._counts: Counter[Outcome] = Counter()
        self._outputs: dict[Outcome, str] = {}
        self._denied: str | None = None

    def record(self, index: int, seen: Observation, outcome: Outcome) -> None:
        self._counts[outcome] += 1
        if seen.sandbox != Mechanism.NONE:
            self._denied = self._denied or denied_path(seen.excerpt, seen.root)
        self._outputs.setdefault(outcome, seen.excerpt)
        if self._recorder:
            self._recorder.add(seen, index, outcome)
        ending = describe_trial(Trial(index, outcome, "", seen), self._plan.experiment.criteria[0])
        word = _WORDS.get(outcome, "ended in another way")
        _say(f"trial {index}: {word} ({ending}) in {show_duration(seen.seconds)}")

    def conclude(self, lacks: list[str]) -> int:
        counts, outputs = self._counts, self._outputs
        trials = plural(counts.total(), "trial")
        if output := outputs.get(Outcome.TARGET, outputs.get(Outcome.OTHER, "")).strip("\n"):
            _say(f"\n{output}\n")
        for criteria in self._plan.experiment.criteria:
            _say(f"The recorded failure: {spell('; '.join(criteria.describe()))}")
        if self._recorder:
            _say(f"Output is kept in {self._recorder.path}")
        if self._denied:
            lacks = [*lacks, f"{self._denied} could not be changed: --writable PATH allows that"]
        # What is lacking may not be needed. But its absence must not pass for the failure.
        is_doubtful = lacks and not all(map(_is_distinct, self._plan.experiment.criteria))
        if counts[Outcome.TARGET] and not is_doubtful:
            _say(f"Reproduced, in {counts[Outcome.TARGET]:,} of {trials}.")
            return REPRODUCED
        for lack in lacks:
            _say(f"{lack}.")
        if counts[Outcome.TARGET]:
            _say("Inconclusive: it failed, but perhaps only for what is lacking.")
            return INCONCLUSIVE
        if others := counts.total() - counts[Outcome.HEALTHY]:
            _say(f"Inconclusive: {others:,} of {trials} ended in another way.")
            return INCONCLUSIVE
        _say(f"Not reproduced, in {trials}.")
        return NOT_REPRODUCED
