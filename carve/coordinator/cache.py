"""One reduction's verdicts and progress, in SQLite, so that it survives being killed."""

import sqlite3
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from carve.errors import CarveError
from carve.tree.delta import Delta
from carve.workers.wire import pack, unpack

FORMAT_VERSION = 1
# The end of the output is enough to learn from, and keeps the file small.
_EXCERPT_CHARACTERS = 1500
_SCHEMA = f"""
    BEGIN;
    CREATE TABLE verdicts (key BLOB PRIMARY KEY, reproduced INTEGER, excerpt TEXT) WITHOUT ROWID;
    CREATE TABLE steps (number INTEGER PRIMARY KEY, step BLOB);
    CREATE TABLE notes (name TEXT PRIMARY KEY, value BLOB);
    PRAGMA user_version = {FORMAT_VERSION};
    COMMIT;
"""


class Verdict(NamedTuple):
    reproduced: bool
    excerpt: str = ""


class Step(NamedTuple):
    """The change that led to a best tree: from the one before it, or from the whole source."""

    delta: Delta
    from_whole: bool


class Cache:
    """Every write is committed at once."""

    def __init__(self, file: Path) -> None:
        try:
            self._db = sqlite3.connect(file, isolation_level=None)
            self._db.executescript("PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL")
            (version,) = self._db.execute("PRAGMA user_version").fetchone()
            if version == 0:
                self._db.executescript(_SCHEMA)
        except sqlite3.Error as error:
            raise CarveError(
                f"cannot use {file}: {error}. Start afresh without --resume"
            ) from error
        if version > FORMAT_VERSION:
            raise CarveError(f"{file} was written by a newer carve. Upgrade, or drop --resume")
        self._file, self._others = file, list[Cache]()

    def beside(self, name: str) -> Cache:
        """Another cache, which is kept and closed with this one."""
        self._others.append(Cache(self._file.with_name(f"{self._file.name}.{name}")))
        return self._others[-1]

    def close(self) -> None:
        for other in self._others:
            other.close()
        self._db.close()

    def verdict(self, key: int) -> Verdict | None:
        query = "SELECT reproduced, excerpt FROM verdicts WHERE key = ?"
        row = self._db.execute(query, (key.to_bytes(16),)).fetchone()
        return row and Verdict(bool(row[0]), row[1])

    def record(self, key: int, verdict: Verdict) -> None:
        excerpt = "" if verdict.reproduced else verdict.excerpt[-_EXCERPT_CHARACTERS:]
        self._write(
            "REPLACE INTO verdicts VALUES (?, ?, ?)", key.to_bytes(16), verdict.reproduced, excerpt
        )

    def forget_verdicts(self, reproduced: bool) -> None:
        self._write("DELETE FROM verdicts WHERE reproduced = ?", reproduced)

    def add_step(self, step: Step) -> None:
        self._write("INSERT INTO steps (step) VALUES (?)", pack(step))

    def steps(self) -> Iterator[Step]:
        for (step,) in self._db.execute("SELECT step FROM steps ORDER BY number").fetchall():
            yield unpack(Step, step)

    def keep_steps(self, count: int) -> None:
        self._write("DELETE FROM steps WHERE number > ?", count)

    def note(self, name: str, value: object) -> None:
        self._write("REPLACE INTO notes VALUES (?, ?)", name, pack(value))

    def recall[T](self, name: str, kind: type[T]) -> T | None:
        row = self._db.execute("SELECT value FROM notes WHERE name = ?", (name,)).fetchone()
        return unpack(kind, row[0]) if row else None

    def clear(self) -> None:
        for table in ("verdicts", "steps", "notes"):
            self._write(f"DELETE FROM {table}")

    def _write(self, statement: str, *values: object) -> None:
        try:
            self._db.execute(statement, values)
        except sqlite3.OperationalError as error:
            raise CarveError(f"cannot write {self._file}: {error}") from error
