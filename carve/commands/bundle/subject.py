"""What a bundle is made from: a recorded run, or the result of a reduction."""

import os
import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from carve.commands.bundle.files import Files, chosen_paths, from_commit, from_directory, whole
from carve.commands.trials.recipe import digest_of_value
from carve.errors import CarveError
from carve.evidence.folders import LOCK, read_record
from carve.evidence.records import Recipe, Run, RunStatus, Where
from carve.evidence.summary import shape_of
from carve.oracle.criteria import Criteria, Outcome
from carve.oracle.fingerprint import lock
from carve.oracle.observation import Ending, Observation
from carve.replay.manifest import MANIFEST_FILE, Manifest, differences
from carve.replay.plan import PLAN_FILE, Procedure, ReplayPlan, patient_timeout
from carve.tree.listing import holds_dependencies

_MAX_FAILURES = 50


@dataclass(frozen=True, kw_only=True)
class BundleSubject:
    title: str
    run_id: str | None = None
    commit: str | None = None
    plan: ReplayPlan  # Its text is not yet redacted, unless it comes from a result.
    origins: tuple[str, ...] = ()
    files: Files
    evidence: Files
    values: dict[str, str | None] = field(default_factory=dict)  # Of `plan.required_env`.
    shared: dict[str, str | None] = field(default_factory=dict)  # Values that its files tell.
    unnamed: set[str] = field(default_factory=set)  # Of `files`: those that the user did not name.
    masked: tuple[str, ...] = ()  # Of `files`: those whose values have become stars.
    warnings: list[str] = field(default_factory=list)


def of_result(root: Path, names: Sequence[str], with_evidence: bool) -> BundleSubject:
    own = root / ".carve"
    manifest, plan = (
        read_record(own / MANIFEST_FILE, Manifest),
        read_record(own / PLAN_FILE, ReplayPlan),
    )
    for change in differences(root, manifest):
        raise CarveError(f"{root} is not as carve left it: {change}")
    items = [it for it in manifest.files if not re.fullmatch(r"\.carve/(?!\w+\.patch$).*", it.path)]
    for item in items:
        path = root / item.path
        leads_to = Path(os.path.realpath(path))
        if os.path.isabs(item.target) or not leads_to.is_relative_to(root):
            raise CarveError(f"{path} leads outside {root}, so a bundle cannot take it")
    files = {f"source/{it.path}": root / it.path for it in items if os.path.lexists(root / it.path)}
    pages = [own / "report.html", own / "result.json", own / "REPRO.md", root / "REPRO.md"]
    evidence: Files = {}
    for page in pages[::-1] if with_evidence else ():
        if page.exists():
            evidence |= whole(page, f"logs/{page.name}", "the evidence")
    plan = replace(plan, places={"source": ""})
    named = {f"source/{path}" for path in chosen_paths(names, root)}
    for name in named - files.keys():
        raise CarveError(f"--file {name.removeprefix('source/')} is not in {root}")
    return BundleSubject(
        title="a reduction", plan=plan, files=files, evidence=evidence, unnamed=files.keys() - named
    )


def of_run(run: Run, names: Sequence[str], with_evidence: bool, scratch: Path) -> BundleSubject:
    header, recipe, directory = run.header, run.recipe, Path(run.recipe.cwd)
    if header.status is RunStatus.RUNNING:
        raise CarveError(f"run {header.id} is still going. Bundle it once it has ended")
    paths = chosen_paths(names, directory)
    if header.source:
        files = from_commit(paths, header.source, directory, scratch)
    else:
        files = from_directory(paths, directory)
    evidence = whole(run.path, "logs", "the evidence") if with_evidence else {}
    evidence.pop(f"logs/{LOCK}", None)
    values = _values(recipe)
    unset: dict[str, str | None] = {name: None for name, value in values.items() if value is None}
    finished = [trial.seen.seconds for trial in run.trials if trial.seen.ending is Ending.EXITED]
    matched = any(trial.outcome is Outcome.TARGET for trial in run.trials)
    plan = ReplayPlan(
        experiment=Procedure(
            recipe.argv,
            _criteria(run),
            unset,
            # bisect's --setup builds each commit. Elsewhere it prepares a machine.
            setup=None if header.source else recipe.setup,
            prepare=recipe.setup if header.source else None,
            teardown=recipe.teardown,
        ),
        name=directory.name or "root",
        places={"source": ""},
        repeat=recipe.repeat,
        timeout=recipe.timeout or patient_timeout(max(finished, default=0)),
        concurrency=1 if recipe.where is Where.CLUSTER else recipe.concurrency or 1,
        shares_copy=recipe.where is Where.IN_PLACE,
        required_env=tuple(sorted({*values, *recipe.passed_env} - {*unset})),
        prerequisites=() if header.source and recipe.setup else _environments(directory, paths),
        max_output_bytes=recipe.max_output_bytes,
        max_total_output_bytes=recipe.max_total_output_bytes,
    )
    commit = header.source.commit if header.source else None
    return BundleSubject(
        title=f"run {header.id}" + (f", at commit {commit}" if commit else ""),
        run_id=header.id,
        commit=commit,
        plan=plan,
        origins=(recipe.cwd,),
        files=files,
        evidence=evidence,
        values=values,
        warnings=[] if matched else ["no trial of this run showed the failure"],
    )


def _values(recipe: Recipe) -> dict[str, str | None]:
    """A variable that was passed on by name is known only while it still has that value."""
    passed = {
        name: os.environ[name]
        for name, digest in recipe.passed_env.items()
        if name in os.environ and digest_of_value(os.environ[name]) == digest
    }
    return {**passed, **recipe.captured_env, **recipe.env}


def _criteria(run: Run) -> tuple[Criteria, ...]:
    """By default a run counts any non-zero exit, which a file that was left out would give too."""
    criteria = run.recipe.criteria
    if criteria.explicit or criteria.fingerprint:
        return (criteria,)
    groups: dict[object, list[Observation]] = defaultdict(list)
    for trial in run.trials:
        if trial.outcome is Outcome.TARGET:
            groups[trial.seen.status, shape_of(trial)].append(trial.seen)
    found = []
    for group in sorted(groups.values(), key=len, reverse=True)[:_MAX_FAILURES]:
        failures = [seen.failures for seen in group]
        found.append(criteria.pinned(group[0], lock(failures) or lock(failures[:1])))
    return tuple(dict.fromkeys(found)) or (criteria,)


def _environments(directory: Path, chosen: Sequence[str]) -> tuple[str, ...]:
    if not directory.is_dir():
        return ()
    taken = {path.partition("/")[0] for path in chosen}
    with os.scandir(directory) as listing:
        found = {item.name for item in listing if item.is_dir() and holds_dependencies(item)}
    return tuple(sorted(found - taken))
