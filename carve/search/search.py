"""The search: it proposes candidates, is told their verdicts, and keeps the best tree."""

import math
import sys
from collections import defaultdict
from collections.abc import Generator
from dataclasses import dataclass

from carve.languages.json import JSON
from carve.oracle.observation import Trace
from carve.search import kinds, tuning
from carve.search.clues import Blame, Clues, view_of
from carve.search.edit import Edit, delta_of
from carve.search.listing import Lister
from carve.search.merger import Merger
from carve.search.odds import Odds
from carve.search.planner import Group, Planner, Suspects
from carve.search.reading.syntax import syntax_errors
from carve.search.settings import Hint, Level, Settings
from carve.search.survey import Memory, Stage, Survey
from carve.tree.generation import next_generation
from carve.tree.tree import Candidate, Tree

# These steer nothing: they are for the estimate of the time left, and were fitted to semver and
# dynamodb-model. Many edits go with larger ones, and the last sweep meets about so many lines.
_COST_SHARE, _USUAL_SWEEP = 0.7, 60


@dataclass(eq=False)
class Proposal:
    candidate: Candidate
    kind: str
    mask: int  # The wins that it is built on.
    group: Group | None = None  # None for a merge or a trace.
    traced: bool = False
    patient: bool = False  # It may take far longer than the baseline, and rightly.

    @property
    def edits(self) -> list[Edit]:
        return self.group.edits if self.group else []


class Search:
    """Owns the proposals under way, and decides when to list, to trace and to change stage.

    It promises that `best` was told to reproduce, and that once it has `finished`, every required
    edit has failed on that very tree. It has no I/O and no clock, so the same verdicts in the same
    order give the same proposals.
    """

    def __init__(
        self,
        tree: Tree,
        settings: Settings,
        output: str = "",
        failure: str = "",
        command: str = "",
        rejected: dict[int, int] | None = None,
        can_trace: bool = False,
        lister: Lister | None = None,
    ) -> None:
        """`rejected` is kept up to date, and lets a later search go on from this one."""
        self._settings, self._odds = settings, Odds()
        self._clues = Clues(settings.hints, failure, command)
        self._clues.read_output(tree, output)
        self._planner = Planner(self._odds, {} if rejected is None else rejected)
        self._merger = Merger(tree, self._odds)
        self._lister = lister or Lister()
        self._stage = Stage.PRODUCTS
        self._running: dict[Proposal, int] = {}  # With the number of verdicts at its start.
        self._queue: list[Group] | None = None
        # Failures on top of wins that are not merged yet. They may be those wins' fault.
        self._unsure: list[tuple[int, Suspects]] = []
        self._unfinished: Generator[None] | None = None
        self._listed: Survey | None = None
        self._listing: Survey | None = None
        self._verdicts_since = self._slices = self._width = 0
        self.set_pace(0)
        self._is_outdated = True
        self._memory = Memory(self._planner.rejected)
        self._is_fresh_trace = self._has_set_aside = False
        self._traced_lines = sys.maxsize if can_trace else 0
        self._awaits_trace = can_trace
        self._verdicts = self._traced_at = self._listed_all_at = 0
        self.finished = False

    @property
    def best(self) -> Tree:
        return self._merger.best

    @property
    def is_listing(self) -> bool:
        """Whether `continue_listing` should be called when there is time."""
        return self._unfinished is not None

    def verdicts_ahead(self) -> float:
        """A rough guess. An edit costs a verdict if it fails, or as much as it is in doubt."""
        reaches: dict[kinds.EditKind, float] = defaultdict(float)
        for edit in self._planner.edits:
            reaches[edit.kind] += edit.reach
        risks = ((min(self._odds.risk(kind), 0.999), reach) for kind, reach in reaches.items())
        cost = sum(
            reach * max(p, -p * math.log2(p) - (1 - p) * math.log2(1 - p)) for p, reach in risks
        )
        if self._stage is Stage.SWEEP:
            return cost
        sweep = min(self.best.size.lines, _USUAL_SWEEP) * self._settings.sweeps
        return _COST_SHARE * cost + sweep

    def set_pace(self, run_seconds: float) -> None:
        """The slower the command, the more thought a run deserves."""
        # Rounded, so that the same job takes the same course when it is run again.
        pace = 4 ** math.floor(math.log(max(run_seconds, 0.25), 4))
        self._lines_per_verdict: float = pace * tuning.LISTING_SHARE * tuning.LINES_PER_SECOND

    def continue_listing(self) -> None:
        """Do a fraction of a second's reading."""
        assert self._unfinished and self._listing
        self._slices += 1
        try:
            next(self._unfinished)
        except StopIteration:
            self._unfinished, self._listed = None, self._listing
            self._offer(self._listing.edits, self._listing.tree)

    def learn(self, tree: Tree, trace: Trace) -> None:
        """Take hints from a traced run that reproduced."""
        self._clues.read_trace(tree, trace)
        if (opened := self._clues.opened) is not None:
            # Dropping the other files changes nothing that a trace would show.
            self._traced_lines = sum(map(tree.lines, opened & tree.layout.keys()))
        else:
            self._traced_lines = tree.size.lines * self._clues.has_coverage
        self._is_fresh_trace = self._is_outdated = True
        self._awaits_trace = False

    def propose(self, width: int, runs_left: int = sys.maxsize) -> Proposal | None:
        """The best use of a free slot, in a pool of this width. None asks to wait."""
        if runs_left <= sum(proposal.group is not None for proposal in self._running) // 8:
            return None  # The last runs are needed to merge what those under way will find.
        self._width = width
        if Hint.GRAMMAR in self._settings.hints:
            self._merger.check_syntax()
        proposal = self._merge(min(width, runs_left), runs_left <= 2) or self._trace()
        if not proposal and not (self._awaits_trace and self._stage > Stage.PRODUCTS):
            proposal = self._probe(width) or self._merge(width, is_urgent=True)
            # Leaving the stage of build products may have made a trace due.
            proposal = proposal or self._trace()
        if proposal:
            self._running[proposal] = self._verdicts
        return proposal

    def tell(
        self, proposal: Proposal, reproduced: bool, output: str = "", trace: Trace | None = None
    ) -> None:
        self._running.pop(proposal, None)
        self._verdicts += 1
        self._verdicts_since += 1
        merger, group, candidate = self._merger, proposal.group, proposal.candidate
        if proposal.traced:
            self._awaits_trace = False
            if reproduced and trace:
                self.learn(candidate.tree, trace)
            elif not reproduced:
                merger.probe_failed(proposal.mask, 1)
        elif reproduced:
            merger.succeeded(proposal.mask, candidate, proposal.edits)
            if merger.best.key == candidate.key and output:
                self._clues.read_output(merger.best, output)
            if group:
                self._planner.passed(group.edits)
            if proposal.patient and self._traced_lines:
                self._clues.forget_trace()
                self._traced_lines, self._awaits_trace = sys.maxsize, True
        elif group:
            merger.probe_failed(proposal.mask, group.chance)
            self._blame(group.edits, proposal.mask, candidate.base, output)
        else:
            merger.merge_failed(proposal.mask)
        self._take_back()
        self._update_queue([] if reproduced else proposal.edits)
        self._unsure = [pair for pair in self._unsure if pair[0] & ~merger.best_mask]
        merger.forget(running.mask for running in self._running)

    def withdraw(self) -> list[Proposal]:
        """The proposals under way that can no longer help. They need no verdict."""
        merger = self._merger
        known = merger.mask
        useless = [
            proposal
            for proposal in self._running
            if not proposal.traced
            and (
                proposal.mask & ~known
                or (
                    all(edit.is_done(merger.best.layout) for edit in proposal.edits)
                    if proposal.group
                    else not proposal.mask & ~merger.best_mask
                )
            )
        ]
        for proposal in useless:
            del self._running[proposal]
        return useless

    def _update_queue(self, failed: list[Edit]) -> None:
        """Among very many edits, grouping takes long, and one verdict changes few groups."""
        planner, is_wide = self._planner, self._width >= tuning.WIDE
        if len(planner.edits) < tuning.MANY_EDITS or (is_wide and len(failed) > 1):
            self._queue = None
        elif failed and self._queue:
            self._queue = [group for group in self._queue if planner.is_apart(group, failed)]

    def _take_back(self) -> None:
        """The edits of a win that was given up are listed again, unless they were shown to fail."""
        merger = self._merger
        while merger.given_up:
            win = merger.given_up.pop()
            for mask, suspects in self._unsure:
                if mask & win.bit:
                    self._planner.retract(suspects)
            self._unsure = [pair for pair in self._unsure if not pair[0] & win.bit]
            if win.has_clashed:
                self._blame(win.edits, merger.best_mask, merger.best, "")
            self._is_outdated |= merger.best.size.lines <= tuning.COSTLY_LINES
            self._queue = None

    def _blame(self, edits: list[Edit], mask: int, base: Tree, output: str) -> None:
        if mask & ~self._merger.mask:
            return  # It was built on a win that has since been given up.
        blame = self._clues.blame(output) if len(edits) > 1 else Blame()
        suspects = self._planner.failed(edits, base.size.bytes, blame)
        self._unsure.append((mask, suspects))
        if edits[0].is_required:
            self._memory.swept[edits[0].subject] = self._verdicts
        if len(edits) == 1 and edits[0].kind in kinds.UNREFERENCED.values():
            self._clues.wanted.update(edits[0].names[:1])

    def _merge(self, width: int, is_urgent: bool) -> Proposal | None:
        running = {p.mask for p in self._running if not p.group and not p.traced}
        merge = self._merger.next_merge(running, width, is_urgent)
        self._take_back()
        return merge and Proposal(merge[1], "merge", merge[0])

    def _trace(self) -> Proposal | None:
        mask, head = self._merger.head()
        if self._stage is Stage.PRODUCTS or any(proposal.traced for proposal in self._running):
            return None
        shrunk_to = self._retrace_at(head.size.lines)
        is_due = tuning.MIN_TRACED_LINES <= head.size.lines <= shrunk_to * self._traced_lines
        if not (self._awaits_trace or (is_due and self._settings.level is not Level.FILES)):
            return None
        self._traced_lines, self._traced_at = head.size.lines, self._verdicts
        return Proposal(head.candidate(), "trace", mask, traced=True)

    def _retrace_at(self, lines: int) -> float:
        """The part of the traced lines at which another trace is worth its run."""
        is_costly = lines > tuning.COSTLY_VERDICTS * self._lines_per_verdict
        usual = tuning.COSTLY_RETRACE_AT if is_costly else tuning.RETRACE_AT
        if not self._clues.has_coverage:
            return usual / 4
        if is_costly:
            # A listing that is about to be made anyway may as well have a fresh trace.
            is_cheap = self._earned_lines > tuning.RETRACE_AT * lines
        else:
            is_cheap = self._verdicts >= self._traced_at + tuning.SLOW_VERDICTS
        return tuning.SLOW_RETRACE_AT if is_cheap or self._width >= tuning.WIDE else usual

    @property
    def _earned_lines(self) -> float:
        """How many lines the runs since the last full listing have paid to list."""
        return (self._verdicts - self._listed_all_at) * self._lines_per_verdict

    def _probe(self, width: int) -> Proposal | None:
        while True:
            mask, head = self._merger.head()
            self._list_if_due(head)
            if self._queue is None:
                busy = {edit.id for proposal in self._running for edit in proposal.edits}
                busy.update(edit.id for win in self._merger.pending for edit in win.edits)
                slots = max(1, width - len(self._running))
                if width < tuning.SPLIT_WIDTH and len(self._planner.edits) >= tuning.MANY_EDITS:
                    slots += tuning.SPARE_GROUPS
                self._queue = self._planner.groups(busy, slots, width)
                if not self._queue:
                    if self._move_on(head):
                        continue
                    return None
            if not self._queue:
                self._queue = None
                continue
            if self._is_listing_spent(head, self._queue[0]):
                is_costly = head.size.lines > max(tuning.COSTLY_LINES, self._earned_lines)
                self._list(head, is_hurried=is_costly and self._stage is Stage.STRUCTURE)
                if self._queue is None:
                    continue
            # Better ideas are a moment away, and worth more than a slot's idle moment.
            if (
                self._unfinished
                and self._slices < tuning.PATIENT_SLICES
                and self._queue[0].chance < tuning.PATIENT_CHANCE
            ):
                return None
            group = self._queue.pop(0)
            edits = group.edits
            candidate = head.candidate(delta_of(edits, head.layout))
            if self._breaks_syntax(edits, candidate):
                self._set_aside(edits, head)
                continue
            if candidate.size < head.size or (
                candidate.size == head.size and candidate.delta.drop and candidate.key != head.key
            ):
                kind = max(group.edits, key=lambda edit: edit.gain).kind.what
                patient = self._stage is Stage.PRODUCTS
                return Proposal(candidate, kind, mask, group, patient=patient)
            self._planner.discard(group.edits)

    def _breaks_syntax(self, edits: list[Edit], candidate: Candidate) -> bool:
        parts = [it for edit in edits for it in (edit, *edit.along)]
        grammars = {it.path: it.grammar for it in parts if it.grammar}
        if self._settings.structure_only and candidate.size.bytes < tuning.MAX_CHECKED_BYTES:
            grammars = {it.path: JSON for it in parts}
        return any(
            syntax_errors(view_of(candidate.tree, path), grammar)
            > syntax_errors(view_of(candidate.base, path), grammar)
            for path, grammar in grammars.items()
            if path in candidate.tree.layout
        )

    def _set_aside(self, edits: list[Edit], head: Tree) -> None:
        """The parser stands in for a run. Edits that break the syntax only together are split."""
        broken = [
            edit
            for edit in edits
            if len(edits) == 1
            or self._breaks_syntax([edit], head.candidate(delta_of([edit], head.layout)))
        ]
        self._memory.unparsable.update(edit.id for edit in broken)
        self._planner.discard(broken)
        if not broken:
            self._planner.failed(edits, head.size.bytes, Blame())
        self._has_set_aside = True
        self._queue = self._queue if len(edits) == 1 else None

    @property
    def _is_listing_recent(self) -> bool:
        """In a wide pool verdicts come too fast for a listing after each."""
        return 0 < self._verdicts_since < len(self._running) // tuning.LISTINGS_PER_ROUND

    def _is_listing_spent(self, head: Tree, best: Group) -> bool:
        """Whether a new listing is likely to hold far better ideas than the best one left."""
        haste = tuning.COSTLY_HASTE if head.size.lines > tuning.COSTLY_LINES else tuning.HASTE
        earned = self._verdicts_since * self._lines_per_verdict * haste
        if (
            self._unfinished
            or not self._listed
            or earned < head.size.lines
            or self._is_listing_recent
        ):
            return False
        cut = self._listed.tree.size.lines - head.size.lines
        return self._planner.unsettled + cut / 4 > max(
            tuning.SPENT * best.value, head.size.lines / 100
        )

    def _move_on(self, head: Tree) -> bool:
        """With no edit left to try, say whether there may be some after all."""
        if self._unfinished or self._is_listing_recent:
            return False
        assert self._listed
        is_quiet = not self._running and not self._merger.pending
        if self._listed.tree is not head or self._verdicts_since or self._has_set_aside:
            self._is_outdated = True
        elif self._listed.wants_generation:
            if not is_quiet:
                return False
            self._clues.follow(head)
            self._merger, self._unsure = Merger(next_generation(head), self._odds), []
            self._is_outdated = True
        elif self._stage is Stage.PRODUCTS and not is_quiet:
            return False
        elif self._stage < Stage.SWEEP:
            # What is under way may still change the tree, and make the next stage's runs void.
            since = self._verdicts - tuning.OVERDUE_ROUNDS * self._width
            hopes = (p.group.chance for p, at in self._running.items() if p.group and at >= since)
            if sum(hopes) > 0.5:
                return False
            self._stage, self._is_outdated = Stage(self._stage + 1), True
            self._memory.unparsable.clear()  # Other cuts may have made room for them since.
            if self._stage is Stage.CHARS and not self._settings.looks_inside_lines:
                self._stage = Stage.SWEEP
            if self._awaits_trace:
                return False
        else:
            self.finished = is_quiet
            return False
        return True

    def _list_if_due(self, head: Tree) -> None:
        if self._unfinished:
            return
        listed = self._listed
        is_earned = self._verdicts_since * self._lines_per_verdict > head.size.lines
        is_due = self._is_outdated or (is_earned and not self._is_listing_recent)
        if listed and listed.tree is not head:
            is_due |= self._stage is Stage.SWEEP
        if is_due:
            self._list(head)

    def _list(self, head: Tree, is_hurried: bool = False) -> None:
        survey = Survey(head, self._settings, self._clues, self._odds, self._memory, self._stage)
        if self._is_fresh_trace and self._stage > Stage.PRODUCTS:
            self._memory.dynamic.clear()
            survey.is_fresh_trace, self._is_fresh_trace = True, False
        self._is_outdated, self._verdicts_since, self._slices = False, 0, 0
        self._listed_all_at = self._listed_all_at if is_hurried else self._verdicts
        self._listing, self._has_set_aside = survey, False
        self._unfinished = self._lister.list_edits(survey, is_hurried)
        if head.size.bytes < tuning.QUICK_BYTES or self._stage is Stage.PRODUCTS:
            while self._unfinished:
                self.continue_listing()
        elif not self._planner.edits:
            self._offer(self._lister.first_edits(survey), head)

    def _offer(self, edits: list[Edit], tree: Tree) -> None:
        head = self._merger.head()[1]
        edits = [edit for edit in edits if edit.id not in self._memory.unparsable]
        if head is not tree:
            edits = [edit for edit in edits if not edit.is_done(head.layout)]
        is_last, is_wide = self._stage is Stage.SWEEP, self._width >= tuning.WIDE
        self._planner.offer(edits, head.size.bytes, is_last, is_wide)
        self._queue = None
