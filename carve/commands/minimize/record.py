"""A minimization's folder in the store: the best input, and the run that checked it."""

from pathlib import Path

from carve.commands.minimize.input import Input
from carve.evidence.recorder import Recorder
from carve.evidence.records import MINIMIZED_FOLDER, OWN_RUN, Recipe, RunStatus
from carve.tree import disk
from carve.tree.export import export
from carve.tree.tree import Tree


class Record:
    def __init__(self, folder: Path, input: Input) -> None:
        self.folder, self.root = folder, folder / MINIMIZED_FOLDER
        self.minimized_path = self.root / ("" if input.data is None else Path(input.place).name)
        self._recorder: Recorder | None = None

    def write_input(self, part: Tree) -> None:
        disk.remove(self.root)
        export(part, self.root, self.root)

    def begin_run(self, recipe: Recipe) -> Recorder:
        """A check that failed is followed by more searching, and then by another."""
        self.discard_run()
        self._recorder = Recorder(self.folder / OWN_RUN, recipe)
        return self._recorder

    def finish_run(self, repeat: int) -> Path | None:
        """The check stops once it is decided, but a replay of it needs all `repeat` trials."""
        if recorder := self._recorder:
            recorder.ask_for(max(repeat, len(recorder.trials)))
            return recorder.finish().path
        return None

    def discard_run(self) -> None:
        if self._recorder:
            disk.remove(self._recorder.finish(RunStatus.INTERRUPTED).path)
        self._recorder = None
