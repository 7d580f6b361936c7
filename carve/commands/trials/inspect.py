"""Paging through a stored run: its trials, or one trial's output."""

import asyncio
import codecs
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from carve.commands.command import directory_of
from carve.commands.progress import Listener, silent
from carve.errors import CarveError
from carve.evidence.records import Run, Trial, TrialVerdict
from carve.evidence.runs import find_trial, open_run, stream_path
from carve.evidence.summary import RunSummary, TrialSummary, summarise, summarise_trial
from carve.options.requests import InspectRequest

_FILTERS: dict[str, Callable[[Trial], bool]] = {
    "all": lambda _trial: True,
    "matched": lambda trial: trial.verdict is TrialVerdict.MATCHED,
    "failed": lambda trial: trial.failed,
    "passed": lambda trial: not trial.failed,
    "unhealthy": lambda trial: trial.unhealthy,
}


@dataclass(frozen=True)
class OutputPage:
    stream: str
    path: Path
    text: str  # Bytes that are not UTF-8 are spelt out, as in \xff.
    offset: int
    next_offset: int | None  # None on the last page.
    total_bytes: int


@dataclass(frozen=True)
class InspectResult:
    run: RunSummary
    trials: tuple[TrialSummary, ...]
    next_offset: int | None  # Of the next page of trials.
    output: tuple[OutputPage, ...] = ()


async def inspect(request: InspectRequest, listener: Listener = silent) -> InspectResult:
    return await asyncio.to_thread(_inspect, request)


def _inspect(request: InspectRequest) -> InspectResult:
    if request.stream and request.trial is None:
        raise CarveError("--stream needs --trial")
    run = open_run(request.run, directory_of(request.cwd), request.store)
    if request.trial is not None:
        trial = find_trial(run, request.trial)
        streams = (request.stream,) if request.stream else ("stdout", "stderr")
        pages = tuple(_page(run, trial, stream, request) for stream in streams)
        return InspectResult(summarise(run), (summarise_trial(run, trial),), None, pages)
    chosen = list(filter(_FILTERS[request.filter], run.trials))
    start = _start(request.offset, len(chosen))
    end = start + request.limit
    page = tuple(summarise_trial(run, trial) for trial in chosen[start:end])
    return InspectResult(summarise(run), page, end if end < len(chosen) else None)


def _start(offset: int, total: int) -> int:
    return max(0, total + offset) if offset < 0 else min(offset, total)


def _page(run: Run, trial: Trial, stream: str, request: InspectRequest) -> OutputPage:
    path, total = stream_path(run, trial, stream), trial.kept[stream]
    start = _start(request.offset, total)
    with path.open("rb") as file:
        file.seek(start)
        data = file.read(request.max_bytes)
    # A character that the page would cut in two is left to the next one.
    text, used = codecs.utf_8_decode(data, "backslashreplace", start + len(data) == total)
    return OutputPage(
        stream, path, text, start, start + used if start + used < total else None, total
    )
