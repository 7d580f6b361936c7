"""The step of a reduction that joins what is left into one file, and goes on with that file."""

import asyncio
import contextlib
import json
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace

from carve.commands.reduce.one_file import OneFile
from carve.commands.reduce.sharing import sharing_of
from carve.commands.session import Session
from carve.coordinator.cause import Cause
from carve.coordinator.judge import Judge
from carve.coordinator.proof import passes_with, runs_to_pass
from carve.coordinator.reduction import Reduction, Status
from carve.coordinator.sampler import OutOfRuns
from carve.display import show_command
from carve.errors import CarveError
from carve.joining import join
from carve.joining.joined import CannotJoin, Joined, Subject
from carve.joining.sameness import is_same_crash, is_same_error
from carve.joining.trees import joined_tree, package_type, texts_of
from carve.oracle.criteria import Criteria, Outcome
from carve.oracle.failure import Failure
from carve.oracle.observation import Observation
from carve.oracle.readers.build import COMPILER, LINKER
from carve.search.cause.changes import line_changes, patch_of
from carve.search.settings import Level
from carve.tree.blobs import digest_of
from carve.tree.delta import Delta, pieces
from carve.tree.patch import Patcher
from carve.tree.snapshot import Kind
from carve.tree.tree import Tree
from carve.workers.task import Task
from carve.workers.wire import pack

# The tree gets this part of a budget, and the joined file the rest.
_TREES_SHARE = 0.6
# Files that are compiled apart can be cut until they disagree. Then trees are tried that had at
# least so many times the lines.
_EARLIER = (2, 10)


@dataclass(frozen=True)
class _Way:
    joined: Joined
    tree: Tree
    beside: frozenset[str]
    passing: str | None  # The same file with the proven cause taken out.


class FileJoiner:
    """Owns the runs of joined files. It hands the session a reduction of one, or says why not.

    That reduction begins only from a file that was seen to show the tree's error, from the same
    function, and to pass without a cause that was proven.
    """

    def __init__(self, session: Session) -> None:
        self._session, self._first = session, session.reduction
        self._judge, self._plan = self._first.judge, self._first.plan
        self._why_not = "the budget ran out first"
        self._misses: list[Observation] = []

    async def run(self) -> None:
        session, first = self._session, self._first
        session.one_file = OneFile(None, "the reduction was stopped first")
        await self._cut_tree()
        session.phase = "joining the files"
        async with first.within_budget():
            try:
                if await self._join(first.best):
                    return
                if any(
                    it.failures[0].tool in (COMPILER, LINKER) for it in self._misses if it.failures
                ):
                    for tree in dict.fromkeys(filter(None, map(first.earlier_tree, _EARLIER))):
                        if await self._join(tree):
                            return
            except CannotJoin as why:
                self._why_not = str(why)
        session.one_file = OneFile(None, sharing_of(first).redactor.mask(self._why_not))
        session.say(session.one_file.describe()[0])

    async def _cut_tree(self) -> None:
        """The last sweep is left to the joined file, where it would have to be made again."""
        first, plan, cache = self._first, self._plan, self._judge.cache
        if cache.recall("joined", str) == hex(first.best.key):
            return
        self._session.phase = "reducing"
        first.plan = replace(
            plan,
            search=replace(plan.search, sweeps=False),
            max_runs=plan.max_runs and int(_TREES_SHARE * plan.max_runs) + 1,
            time_budget=plan.time_budget and _TREES_SHARE * plan.time_budget,
        )
        try:
            await first.search()
        finally:
            first.plan, first.status = plan, Status.INTERRUPTED
        await first.narrowing.stop_whole_run()

    async def _join(self, tree: Tree) -> bool:
        judge = self._judge
        seen = await self._failing_run(tree)
        fingerprint = judge.task.criteria.fingerprint
        failures = (it for it in seen.failures if not fingerprint or fingerprint.matches([it]))
        self._seen, self._failure = seen, next(failures, seen.failures[0])
        for way in await asyncio.to_thread(lambda: sorted(self._ways(tree), key=_preference)):
            if (criteria := await self._try(way)) and await self._begin(way, criteria):
                judge.cache.note("joined", hex(self._first.best.key))
                return True
        return False

    async def _failing_run(self, tree: Tree) -> Observation:
        """With the files that it opened, if tracing lets it fail."""
        for number in range(1 + runs_to_pass(self._judge.policy)):
            seen = await self._judge.sample(tree.candidate(), trace=not number)
            if self._judge.reproduces(seen):
                return seen
        raise CannotJoin("the tree did not show the failure when it was run again")

    def _ways(self, tree: Tree) -> Iterator[_Way]:
        """Of all the files and of those that the run opened, each alone and with its data."""
        first, trace, texts = self._first, self._seen.trace, texts_of(tree)
        subject = Subject(
            texts,
            self._judge.task.argv,
            self._failure,
            trace.import_paths if trace else (),
            package_type(first.whole),
        )
        patched = first.proof and first.proof.patcher.apply(tree.candidate())
        passing = texts_of(patched.tree) if patched else None
        files = {it for it in tree.layout if tree.snapshot.entries[it].kind is not Kind.DIRECTORY}
        unopened = files.difference(trace.opened) if trace and trace.opened else set()
        for left_out in dict.fromkeys([frozenset[str](), frozenset(unopened)]):
            sides = [
                join(replace(subject, texts={p: it for p, it in side.items() if p not in left_out}))
                for side in (texts, passing)
                if side
            ]
            for joined in sides[0]:
                for path in sorted(joined.replaces):
                    if why := sharing_of(first).files.why(path):
                        raise CannotJoin(f"{path} is private: {why}")
                twins = (it.text for it in sides[-1] if it.argv == joined.argv)
                fixed = next(twins, joined.text) if passing else None
                data = frozenset(files - joined.replaces - left_out)
                for beside in dict.fromkeys([frozenset[str](), data]):
                    yield _Way(joined, joined_tree(tree, joined, beside), beside, fixed)

    def _task(self, way: _Way, criteria: Criteria) -> Task:
        return replace(
            self._judge.task, argv=way.joined.argv, criteria=criteria, tests=None, warm=()
        )

    async def _try(self, way: _Way) -> Criteria | None:
        """If it shows the same error, return what to ask of the file from now on."""
        judge, asked = self._judge, self._first.asked
        task = self._task(
            way, replace(asked, test=None, crashes=judge.task.criteria.crashes and ())
        )
        # Its stack is taken only if it meets the criteria, and its exit status may be a new one.
        task = replace(task, criteria=replace(task.criteria, exit_code=None, markers=()))
        for _ in range(runs_to_pass(judge.policy)):
            seen = await judge.run(task, way.tree.candidate(), judge.pace, patient=not asked.hang)
            if self._is_same(seen, way.joined) and (
                criteria := self._criteria(seen, task.criteria)
            ):
                return criteria
            if seen.status != 0:
                break
        if not self._misses:
            error = seen.failures[0].describe() if seen.status and seen.failures else ""
            ending = f"{seen.describe_ending()}{'; ' * bool(error)}{error}"
            self._why_not = f"as one file they do not fail the same way ({ending})"
        self._misses.append(seen)
        return None

    def _is_same(self, seen: Observation, joined: Joined) -> bool:
        before = self._seen
        if seen.ending is not before.ending or bool(seen.status) != bool(before.status):
            return False
        if self._first.asked.hang:
            return True
        if before.crashes:  # What make or a shell said of the crash is gone with them.
            pairs = ((old, new) for old in before.crashes for new in seen.crashes or ())
            return any(is_same_crash(old, new, joined) for old, new in pairs)
        return any(is_same_error(self._failure, it, joined) for it in seen.failures)

    def _criteria(self, seen: Observation, loose: Criteria) -> Criteria | None:
        """The user's own conditions, unless they describe the runner's report of this error."""
        asked = self._first.asked
        for criteria in (asked, loose) if asked.explicit and not asked.test else ():
            if all(seen.held) and not criteria.markers and criteria.judge(seen) is Outcome.TARGET:
                return criteria
        for pattern, held in zip(asked.patterns, seen.held, strict=True):
            found = asked.compile(pattern).search(self._seen.excerpt)
            if not held and not (found and _tells_of(found[0], self._failure)):
                return None
        return Criteria()

    async def _begin(self, way: _Way, criteria: Criteria) -> bool:
        session, first, plan = self._session, self._first, self._plan
        task = self._task(way, replace(criteria, crashes=None))
        cache = self._judge.cache.beside(digest_of(pack((way.tree.snapshot.id, task.argv))).hex())
        judge = Judge(self._judge.pool, task, cache, plan.repeats, self._judge.sampler)
        judge.cached = self._judge.cached
        judge.ask_versions()
        plan = replace(
            plan,
            search=replace(plan.search, rewrites=plan.search.level is not Level.FILES),
            keeps_cause=first.cause is Cause.KEPT,
            narrows=False,
        )
        second = Reduction(judge, way.tree, plan, first.journal, first)
        try:
            await second.start()
            if first.proof:
                await self._prove(second, way)
        except (CarveError, CannotJoin) as error:
            self._why_not = f"as one file, {str(error).splitlines()[0].rstrip('.')}"
            return False
        mask = sharing_of(first).redactor.mask
        session.reduction = second
        session.one_file = OneFile(
            way.joined.path,
            command_before=tuple(map(mask, self._judge.task.argv)),
            conditions_before=tuple(map(mask, self._judge.task.criteria.describe())),
            beside=tuple(sorted(way.beside)),
            renamed=dict(way.joined.renamed),
        )
        session.say(mask(f"Joined into {way.joined.path}. Now running: {show_command(task.argv)}"))
        return True

    async def _prove(self, second: Reduction, way: _Way) -> None:
        """The patch is now the difference between the two sides as they were joined."""
        assert self._first.proof and way.passing is not None
        path, judge = way.joined.path, second.judge
        passing = way.passing.encode(errors="surrogateescape")
        patcher = Patcher(patch_of(line_changes(path, way.tree.read(path), passing)), way.tree)
        check = passes_with(patcher, lambda seen: seen.status == 0, judge.policy)
        seen = await judge.try_check(check, second.best.candidate(), patient=True, trace=True)
        if not check.accepts(seen):
            raise CannotJoin("the command no longer passes without the proven cause")
        second.take_proof(replace(self._first.proof, patcher=patcher), check, seen)


def _preference(way: _Way) -> tuple[int, bool]:
    return way.tree.size.files, not way.joined.drops_runner


def _tells_of(text: str, failure: Failure) -> bool:
    return not set(re.findall(r"\w{4,}", text)).isdisjoint(re.findall(r"\w+", failure.describe()))


async def add_script_header(session: Session) -> None:
    """Name a joined Python file's needs as PEP 723 does. Any earlier, cuts would remove that."""
    reduction, file = session.reduction, session.one_file and session.one_file.file
    judge, best = reduction.judge, reduction.best
    if not file or not file.endswith(".py") or b"# /// script" in best.read(file):
        return
    if reduction.status is Status.COMPLETED:  # Cuts may have made some packages needless.
        with contextlib.suppress(OutOfRuns):
            judge.ask_versions()
            await judge.sample(best.candidate())
    if not (versions := judge.versions) or not versions.python:
        return
    lines = ["/// script", f'requires-python = ">={".".join(versions.python.split(".")[:2])}"']
    lines += [f"dependencies = {json.dumps(versions.python_packages)}"] * bool(
        versions.python_packages
    )
    header = "".join(f"# {line}\n" for line in (*lines, "///")).encode()
    # A span must stand for some of the original, so it takes in the first byte that is left.
    spans = best.layout[file]
    start, end, text = next(pieces(best.original(file), spans))
    first = (
        (start, end, header + text)
        if (start, end, text) in spans
        else (start, start + 1, header + text[:1])
    )
    others = (span for span in spans if span[:2] != first[:2])
    headed = reduction.whole.candidate(
        Delta(best.delta().drop, best.delta().cut | {file: (first, *others)})
    )
    if all(check.change(headed) for check in judge.checks):
        reduction.amend(headed.tree)
