"""Showing the failure that a reduction would lock onto."""

import asyncio
import contextlib
import copy
import re
from dataclasses import dataclass
from pathlib import Path

from carve.commands.progress import Listener, silent
from carve.commands.reduce.short import Tests, tests_of
from carve.commands.session import Session, open_session, task_of
from carve.coordinator import confinement
from carve.coordinator.baseline import Baseline
from carve.coordinator.plan import Plan
from carve.coordinator.refusals import tail
from carve.coordinator.repeats import Rate, Repeats
from carve.coordinator.sampler import OutOfRuns
from carve.errors import CarveError
from carve.evidence.location import store_for
from carve.options.groups import Selection
from carve.options.requests import CheckRequest
from carve.oracle.fingerprint import Failure
from carve.tree.scan import scan
from carve.tree.tree import Size, Tree

_MAX_OTHERS = 50


@dataclass(frozen=True)
class CheckResult:
    status: str
    conditions: list[str]  # What every kept tree would have to show.
    exit_code: int | None
    failure: Failure | None
    others: list[Failure]  # The other failures in the same output.
    rate: Rate | None
    run_seconds: float
    runs: int
    size: Size
    prerequisites: list[str]
    sandbox: str  # namespaces, landlock or none.
    sandbox_details: str
    tests: Tests | None


async def check(request: CheckRequest, listener: Listener = silent) -> CheckResult:
    source = request.directory
    placement = request if request.address else copy.replace(request, no_ray=True)
    task = task_of(request, source)
    async with open_session(
        source,
        lambda blobs: scan(source, blobs, request, [store_for(source, request.store)]),
        task,
        Plan(
            repeats=Repeats(request.allow_flaky, request.verify),
            must_pass=request.must_pass,
            narrows=not request.no_narrow,
        ),
        placement,
        listener,
    ) as session:
        baseline = await confirm(session, request)
        reduction = session.reduction
        whole = reduction.narrowing.whole_run or baseline.seen
        criteria, failures = reduction.judge.task.criteria, whole.failures
        fingerprint = criteria.fingerprint
        locked = next((f for f in failures if fingerprint and fingerprint.matches([f])), None)
        return CheckResult(
            "failure_found",
            criteria.describe(),
            whole.status,
            locked,
            [failure for failure in failures if failure != locked and failure.test][:_MAX_OTHERS],
            reduction.judge.policy.rate,
            round(baseline.seen.seconds, 3),
            reduction.judge.pool.runs,
            reduction.whole.size,
            reduction.whole.snapshot.prerequisites,
            baseline.sandbox,
            confinement.describe(reduction.judge.task.sandbox, baseline.sandbox),
            tests_of(reduction),
        )


async def confirm(session: Session, selection: Selection) -> Baseline:
    """Establish the baseline, and make sure that it is not the mere lack of `.git` that fails."""
    reduction = session.reduction
    judge, whole = reduction.judge, reduction.whole
    source = Path(whole.snapshot.origins[0])
    lacks_git = not selection.with_git and (source / ".git").exists()
    try:
        baseline = await reduction.start()
    except CarveError as error:
        if lacks_git and _GIT.search(str(error)):
            raise CarveError(f"{error}\nIf the command needs .git, add --with-git") from error
        raise
    seen = baseline.seen
    asked_git = _GIT.search(seen.excerpt) or (baseline.trace and baseline.trace.used_git)
    if lacks_git and asked_git and (source / ".git").is_dir():
        chosen = copy.replace(selection, with_git=True)
        with_git = await asyncio.to_thread(scan, source, whole.blobs, chosen)
        candidate = Tree.of(with_git, whole.blobs).candidate()
        with contextlib.suppress(OutOfRuns):
            if not await judge.holds(candidate, judge.policy.recheck_rule):
                raise CarveError(
                    "the command fails differently without .git, which carve leaves out of "
                    f"its copies. Add --with-git.{tail(seen)}"
                )
    if _NO_REPOSITORY.search(seen.excerpt) and not (source / ".git").is_dir():
        for top in (source, *source.parents):
            if (top / ".git").exists():
                raise CarveError(
                    f"the command needs the git repository of {top}, which no copy lies in. "
                    f"Reduce a whole clone with --with-git.{tail(seen)}"
                )
    return baseline


_NO_REPOSITORY = re.compile("not a git repository|InvalidGitRepository", re.IGNORECASE)
_GIT = re.compile(r"\bgit\b|setuptools[-_]scm|InvalidGitRepository", re.IGNORECASE)
