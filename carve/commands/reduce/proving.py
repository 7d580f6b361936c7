"""The step of a reduction that finds a passing version, and from it the patch that is the cause."""

import asyncio
import os
import re
from collections.abc import Callable
from dataclasses import dataclass, replace

from carve.commands.reduce.sharing import sharing_of
from carve.commands.reduce.versions import OtherVersions, VersionReader
from carve.commands.session import Session
from carve.coordinator.checks import Check
from carve.coordinator.loop import Doubt
from carve.coordinator.pace import Pace
from carve.coordinator.passing import PassingSearch
from carve.coordinator.proof import Origin, PatchJudge, Proof, passes_with, runs_to_pass
from carve.coordinator.refusals import tail
from carve.errors import CarveError
from carve.options.requests import ReduceRequest
from carve.oracle.criteria import Outcome
from carve.oracle.observation import Observation
from carve.search.cause.changes import Change, line_changes, patch_of, split
from carve.search.cause.held import HeldTests, is_test_path
from carve.search.cause.lister import Leads
from carve.search.reading.names import WORD
from carve.tree.patch import Patch, Patcher
from carve.tree.scan import globs
from carve.tree.snapshot import Kind
from carve.tree.tree import Candidate
from carve.units import plural

# The proof gets at most this part of a budget.
_SHARE = 0.5
# A patch that was not finished is used only up to this size, since no cut may touch its lines.
_MOST_UNFINISHED = 200
# A commit that the user did not name may hang. It gets so many times the failing run, or seconds.
_PATIENCE, _LEAST_SECONDS = 10, 60
_PATH = re.compile(r"""[^\s'"`;&|<>()=:,\[\]]+""")


@dataclass(frozen=True)
class _Stored:
    given: str | None
    origin: Origin
    patch: Patch
    blobs: list[bytes]  # Of the files that the patch adds.


class _Unproven(Exception):
    def __init__(self, why: str, output: str = "") -> None:
        super().__init__(f"{why}, so the cause cannot be proven.{output}")


class Prover:
    """Owns the runs of other versions. It hands the reduction a proof, or says why it cannot."""

    def __init__(self, session: Session, request: ReduceRequest, versions: OtherVersions) -> None:
        self._session, self._request, self._versions = session, request, versions
        self._reduction = reduction = session.reduction
        self._judge, self._whole = reduction.judge, reduction.whole
        self._reading = asyncio.Lock()
        self._changes: dict[int, list[Change]] = {}
        self._runs: dict[int, Observation] = {}
        self._by_key: dict[int, asyncio.Future[Observation]] = {}

        seen, fingerprint = reduction.baseline.seen, self._judge.task.criteria.fingerprint
        failure = fingerprint.failure if fingerprint else seen.failures[0]
        self._named = self._paths_in(" ".join(self._judge.task.argv))
        self._test_files = self._paths_in(failure.test) | {*reduction.narrowing.files}
        for path in self._paths_in(failure.place):
            if is_test_path(path) or (path in self._named and "assert" in failure.error.lower()):
                self._test_files.add(path)
        self._words = set(WORD.findall(f"{failure.place} {failure.error} {seen.excerpt}"))
        is_kept = globs(request.keep, "--keep").match_file
        self._held = HeldTests(self._whole, failure.test, self._test_files, is_kept)

    async def prove(self, on_proven: Callable[[], None]) -> None:
        judge, reduction, given = self._judge, self._reduction, self._versions.given
        stored, passed = judge.cache.recall("proof", _Stored), None
        is_whole = reduction.best.key == self._whole.key
        # A resumed reduction that has begun to cut has looked through git before.
        may_look = self._versions.names and (given or is_whole)
        try:
            if may_look and not (stored and given in (None, stored.given)):
                stored, passed = await self._find()
            check = stored and await self._adopt(stored, passed if is_whole else None)
        except _Unproven as why:
            return self._session.say(sharing_of(reduction).redactor.mask(str(why)))
        if check:
            on_proven()
            # Without this trace, what only the passing side runs would seem dead.
            async with reduction.within_budget():
                if is_whole and self._can_trace:
                    seen = await judge.try_check(check, reduction.best.candidate(), trace=True)
                    if self._passes(seen):
                        reduction.add_check(check, seen)

    async def _find(self) -> tuple[_Stored, Observation]:
        """Also returns the run of the passing version."""
        search = PassingSearch(len(self._versions.names), self._outcome_of)
        shrinking, is_finished = None, False
        async with self._reduction.within_budget(_SHARE):
            self._session.phase = "looking for a passing version"
            await self._reduction.narrowing.watch()
            passing = await self._find_passing(search)
            self._session.phase = "finding the cause"
            shrinking = await asyncio.to_thread(self._prepare, passing, search.culprit)
            try:
                is_finished = await shrinking.shrink(self._runs[passing])
            except Doubt:
                raise _Unproven("The passing version does not pass every time") from None
        if not shrinking or (not is_finished and len(shrinking.best) > _MOST_UNFINISHED):
            raise _Unproven("The search for the cause has used up its share of the runs")
        patch, origin = patch_of(shrinking.best), self._origin(search, shrinking.best, is_finished)
        added = (it for it in patch.entries.values() if it and it.kind is Kind.FILE)
        blobs = [self._whole.blobs.read(entry.digest) for entry in added]
        passed = replace(self._runs[passing], trace=None)
        return _Stored(self._versions.given, origin, patch, blobs), passed

    async def _adopt(self, stored: _Stored, passed: Observation | None) -> Check | None:
        """Make the patch a check. Without `passed`, the best tree has yet to be run with it."""
        judge, best = self._judge, self._reduction.best.candidate()
        for blob in stored.blobs:
            best.base.blobs.add(blob)
        proof = Proof(stored.origin, Patcher(stored.patch, self._whole))
        check = passes_with(proof.patcher, self._passes, judge.policy)
        if not passed:
            async with self._reduction.within_budget():
                await self._reduction.narrowing.watch()
                if check.change(best):
                    passed = await judge.try_check(check, best, patient=True)
                if not (passed and self._passes(passed)):
                    raise _Unproven("The best tree so far does not pass without the cause")
        if not passed:
            return None
        judge.cache.note("proof", stored)
        self._reduction.take_proof(proof, check, passed)
        return check

    async def _find_passing(self, search: PassingSearch) -> int:
        versions, width = self._versions, self._judge.pool.width
        home = self._session.scratch / "versions"
        try:
            self._reader = await asyncio.to_thread(
                VersionReader, versions, self._whole, self._request, home
            )
        except CarveError as error:
            raise _Unproven(f"The repository cannot be read ({error})") from error
        try:
            await (search.try_last() if versions.given else search.look_back(width))
            if search.passing is not None and versions.from_head:
                await search.close_in(width)
        finally:
            if self._reader.commits:
                self._reader.commits.abandoned = True
        if search.passing is None:
            raise self._why_none_passes()
        return search.passing

    async def _outcome_of(self, position: int) -> Outcome:
        judge, whole = self._judge, self._whole
        try:
            async with self._reading:
                changes = await asyncio.to_thread(self._read, position)
        except CarveError as error:
            if self._versions.given and position == len(self._versions.names) - 1:
                raise _Unproven(
                    f"--good {self._versions.given} cannot be read ({error})"
                ) from error
            return Outcome.OTHER
        if not changes:
            return Outcome.TARGET
        tree = Patcher(patch_of(changes), whole).apply(whole.candidate())
        assert tree
        # Commits that change only tests, or nothing here, give the same tree.
        key = hash(
            tuple((it.path, it.entry and it.entry.digest, it.start, it.new) for it in changes)
        )
        if twin := self._by_key.get(key):
            seen = await asyncio.shield(twin)
        else:
            ran = self._by_key[key] = asyncio.get_running_loop().create_future()
            seconds = max(_LEAST_SECONDS, _PATIENCE * self._reduction.baseline.seen.seconds)
            pace = Pace(
                judge.pool, judge.pace.timeout or (None if self._versions.given else seconds)
            )
            for number in range(runs_to_pass(judge.policy)):
                task = replace(judge.task, trace=self._can_trace and not number)
                run = await judge.run(task, tree, pace)
                seen = seen if number and self._passes(run) else run
                if not self._passes(run):
                    break
            ran.set_result(seen)
        self._runs[position] = seen
        if self._passes(seen):
            return Outcome.HEALTHY
        return Outcome.TARGET if judge.reproduces(seen) else Outcome.OTHER

    def _read(self, position: int) -> list[Change]:
        changes = self._held.leave_out(self._reader.changes(position), self._named)
        self._changes[position] = changes
        return changes

    def _prepare(self, passing: int, culprit: int | None) -> PatchJudge:
        whole = self._whole
        changes = [
            part
            for change in self._changes[passing]
            for part in (split(whole, change) if change.start is None else [change])
        ]
        self._culprits_lines = None if culprit is None else self._lines_between(culprit, passing)
        failing = self._reduction.baseline.trace
        leads = Leads(failing, self._runs[passing].trace, self._words, self._culprits_lines)
        return PatchJudge(self._judge, whole, changes, leads, self._passes)

    def _lines_between(self, newer: int, older: int) -> dict[str, set[int]]:
        """The lines of the older version that the newer one changed."""
        whole = self._whole
        sides = [Patcher(patch_of(self._changes[at]), whole) for at in (newer, older)]
        trees = [side.apply(whole.candidate()) for side in sides]
        lines: dict[str, set[int]] = {}
        for path in {*sides[0].patch.paths, *sides[1].patch.paths}:
            new, old = (_content(tree, path) for tree in trees)
            if new != old:
                lines[path] = {it.passing_line for it in line_changes(path, new, old)}
        return lines

    def _origin(self, search: PassingSearch, changes: list[Change], is_finished: bool) -> Origin:
        versions, passing, culprit = self._versions, search.passing, search.culprit
        assert passing is not None
        good = versions.names[passing] if versions.git else os.path.basename(versions.names[0])
        origin = Origin(good, bool(versions.git), smallest=is_finished)
        # The commit is named only if the patch really undoes some of it.
        if culprit is not None and any(it.is_among(self._culprits_lines or {}) for it in changes):
            return replace(
                origin, commit=versions.names[culprit], subject=versions.subject(culprit)
            )
        return replace(origin, uncommitted=versions.from_head and passing == 0)

    def _passes(self, seen: Observation) -> bool:
        """A run in which the failing test was skipped or missing is no pass."""
        failing = self._reduction.baseline.trace
        opened = seen.trace and seen.trace.opened
        if opened and failing and self._test_files.intersection(failing.opened or ()) - {*opened}:
            return False
        is_healthy = self._judge.task.criteria.judge(seen) is Outcome.HEALTHY
        return is_healthy and (not seen.suite or self._reduction.narrowing.has_passed(seen))

    @property
    def _can_trace(self) -> bool:
        trace = self._reduction.baseline.trace
        return bool(trace and (trace.opened or trace.executed))

    def _paths_in(self, text: str) -> set[str]:
        snapshot = self._whole.snapshot
        paths = (
            os.path.relpath(os.path.join(snapshot.origins[0], word), snapshot.origins[0])
            for word in _PATH.findall(text)
        )
        return {path for path in paths if path in snapshot.entries and snapshot.entries[path].lines}

    def _why_none_passes(self) -> _Unproven:
        given, seen = self._versions.given, self._runs.get(len(self._versions.names) - 1)
        if not given and self._by_key:
            tried = plural(len(self._by_key), "earlier version")
            return _Unproven(f"The command did not pass on the {tried} that carve tried")
        if not given:
            return _Unproven("No earlier version differs in more than its tests")
        if not seen:
            return _Unproven(f"--good {given} differs from the source in its tests at most")
        version = f"With the source's tests, --good {given}"
        if self._judge.reproduces(seen):
            return _Unproven(f"{version} shows the failure too")
        if seen.status == 0:
            return _Unproven(f"{version} does not run the failing test")
        return _Unproven(f"{version} ends with {seen.describe_ending()}", tail(seen))


def _content(tree: Candidate | None, path: str) -> bytes:
    assert tree
    entry = tree.tree.snapshot.entries[path] if path in tree.tree.layout else None
    return (
        tree.tree.read(path)
        if entry and entry.kind is Kind.FILE
        else os.fsencode(entry.target if entry else "")
    )
