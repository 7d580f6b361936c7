"""Commits as snapshots. The user's repository is only ever read.

Objects are read through a private repository that borrows the user's. So none of their hooks,
filters or settings run, and a partial clone fetches nothing.
"""

import hashlib
import os
import re
import shutil
import struct
import time
from collections.abc import Callable
from pathlib import Path
from typing import IO

from carve.errors import CarveError
from carve.tree.blobs import CHUNK_BYTES, Blobs
from carve.tree.git import Git
from carve.tree.scan import MAX_BYTES, MAX_FILES, file_entry
from carve.tree.snapshot import Entry, Kind, Role, parent_of
from carve.tree.text import MAX_TEXT_BYTES
from carve.units import show_bytes

_SUBMODULE, _LINK = "160000", "120000"
_CONVERTS = re.compile(rb"eol=crlf|\bident\b|working-tree-encoding")
_LFS_POINTER = re.compile(rb"version \S+/spec/v1\noid sha256:([0-9a-f]{64})\nsize \d+\n")
DIRECTORY = Entry(Kind.DIRECTORY, mode=0o755)


class Commits:
    """Reads commits, one at a time, and each of their blobs once."""

    def __init__(
        self,
        user: Git,
        origins: tuple[str, ...],
        blobs: Blobs,
        home: Path,
        say: Callable[[str], None],
    ) -> None:
        """`user` stands at the top of the checkout, and `home` is a new directory."""
        self.blobs_read = 0
        self.abandoned = False  # Set from another thread, to cut a long read short.
        self._user, self._origins, self._blobs, self._home = user, origins, blobs, home
        self._say = say
        self._by_object: dict[str, Entry] = {}
        self._by_path: dict[tuple[str, ...], Entry] = {}
        self._refs: dict[str, dict[str, str]] = {}
        # A file is as old as the first commit that was read with it. So a slot rewrites only what
        # differs, and a cache that goes by times never takes one version for another.
        self._mtime_ns = (int(time.time()) - 86_400) * 10**9

        env = {key: value for key, value in os.environ.items() if not key.startswith("GIT_")}
        env |= {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1"}
        self._work = home / "work"
        self._work.mkdir(parents=True)
        self._format = user("rev-parse", "--show-object-format")
        self._git = Git(self._work, env | {"GIT_DIR": str(home / "git"), "GIT_WORK_TREE": "."})
        self._git("init", "--quiet", "--template=", f"--object-format={self._format}")
        self._stores = self._find_stores()
        alternates = b"".join(os.fsencode(store) + b"\n" for store in self._stores)
        (home / "git/objects/info/alternates").write_bytes(alternates)

    def read(self, commit: str, objects: str | None) -> dict[str, Entry]:
        """A commit's files with those of its submodules.

        With `objects`, each of these gets a .git that borrows from that path in the tree.
        """
        self._mtime_ns += 10**9
        entries: dict[str, Entry] = {}
        self._read_into(entries, "", commit, objects)
        for path in list(entries):
            while (path := parent_of(path)) and entries.get(path) != DIRECTORY:
                entries[path] = DIRECTORY
        if sum(entry.size for entry in entries.values()) > MAX_BYTES:
            raise CarveError(f"commit {commit} holds more than {show_bytes(MAX_BYTES)}")
        return entries

    def packs(self) -> list[Path]:
        """Pack files and their indexes, which together hold every object."""
        loose = "".join(
            f"{file.parent.name}{file.name}\n"
            for store in self._stores
            for file in store.glob("[0-9a-f][0-9a-f]/[0-9a-f]*")
        )
        own = self._home / "loose"
        (own / "pack").mkdir(parents=True)
        self._git("pack-objects", "--quiet", "--window=0", str(own / "pack/pack"), given=loose)
        return [
            file
            for store in (own, *self._stores)
            for index in store.glob("pack/*.idx")
            if index.with_suffix(".pack").exists()
            for file in (index, index.with_suffix(".pack"))
        ]

    def _find_stores(self) -> list[Path]:
        """The object directories of the repository, of its submodules, and of their lenders."""
        user = self._user
        stores = [user.path("objects")]
        for modules in {user.path("modules"), stores[0].with_name("modules")}:
            for directory, inner, files in os.walk(modules):
                if "HEAD" in files and "objects" in inner:
                    stores.append(Path(directory, "objects"))
                    inner[:] = {"modules"}.intersection(inner)
        submodules = (path for path, mode, _ in user.staged() if mode == _SUBMODULE)
        stores += filter(Path.is_dir, (user.directory / p / ".git/objects" for p in submodules))
        for store in stores:
            if (alternates := store / "info/alternates").is_file():
                lines = os.fsdecode(alternates.read_bytes()).splitlines()
                lenders = {(store / line).resolve() for line in lines if line}
                stores += sorted(filter(Path.is_dir, lenders.difference(stores)))
        return stores

    def _read_into(
        self, entries: dict[str, Entry], prefix: str, commit: str, objects: str | None
    ) -> None:
        # Going through an index also has git refuse paths such as `..` and `.git`.
        index = self._home / "git/index"
        index.unlink(missing_ok=True)
        self._git("-c", "index.version=2", "read-tree", commit)
        listed = list(self._git.staged())
        if len(entries) + len(listed) > MAX_FILES:
            raise CarveError(f"commit {commit} holds more than {MAX_FILES:,} files")
        files = [item for item in listed if item[1] != _SUBMODULE]
        self._read_blobs({name: path for path, _, name in files if name not in self._by_object})
        conversions = self._conversions(files)
        keys = {item[0]: (prefix, *item, conversions.get(item[0], "")) for item in files}
        self._add_new([key for key in keys.values() if key not in self._by_path])
        entries.update((prefix + path, self._by_path[key]) for path, key in keys.items())
        if objects:
            written = [entries.get(prefix + path) for path, _, _ in listed]
            filled = _with_times(index.read_bytes(), self._format, written)
            entries.update(self._git_directory(prefix, commit, filled, objects))
        for path, mode, name in listed:
            if mode == _SUBMODULE:
                entries[prefix + path] = DIRECTORY
                if self._git("cat-file", "-t", name, may_fail=True):
                    self._read_into(entries, f"{prefix}{path}/", name, objects)
                else:
                    self._say(
                        f"the submodule {prefix}{path} is empty where its commit was never "
                        "fetched. To get it: git submodule update --init --recursive"
                    )

    def _read_blobs(self, paths: dict[str, str]) -> None:
        if not paths:
            return
        wanted = self._home / "wanted"
        wanted.write_text("\n".join(paths) + "\n")
        with wanted.open("rb") as names, self._git.start("cat-file", "--batch", stdin=names) as cat:
            assert cat.stdout
            for name, path in paths.items():
                header = cat.stdout.readline().split()
                if header[1:2] != [b"blob"] or self.abandoned:
                    raise CarveError(
                        f"the repository lacks a version of {path} ({name}). If it is a partial "
                        "clone, fetch the rest: git fetch --refetch --no-filter"
                    )
                self._by_object[name] = self._store(cat.stdout, int(header[2]))
                self.blobs_read += 1
                cat.stdout.read(1)

    def _store(self, stream: IO[bytes], size: int) -> Entry:
        if size <= MAX_TEXT_BYTES:
            return file_entry(stream.read(size), self._blobs, Entry(Kind.FILE), self._origins)
        chunks = (stream.read(min(CHUNK_BYTES, size - at)) for at in range(0, size, CHUNK_BYTES))
        return Entry(Kind.FILE, size=size, digest=self._blobs.add_chunks(chunks))

    def _store_file(self, file: Path) -> Entry:
        with file.open("rb") as stream:
            return self._store(stream, file.stat().st_size)

    def _conversions(self, files: list[tuple[str, str, str]]) -> dict[str, str]:
        """The paths that a checkout would not write as they are stored, each with the reason."""
        rules = (
            self._by_object[name] for path, _, name in files if path.endswith(".gitattributes")
        )
        if not any(_CONVERTS.search(self._blobs.read(rule.digest)) for rule in rules):
            return {}
        attributes = ("eol", "ident", "working-tree-encoding")
        paths = "".join(f"{path}\0" for path, _, _ in files)
        words = self._git("check-attr", "--cached", "--stdin", "-z", *attributes, given=paths)
        reasons: dict[str, str] = {}
        for path, _, value in zip(*[iter(words.split("\0"))] * 3, strict=False):
            if value not in ("unspecified", "unset", "lf"):
                reasons[path] = reasons.get(path, "") + value
        return reasons

    def _add_new(self, keys: list[tuple[str, str, str, str, str]]) -> None:
        if converted := "".join(f"{path}\0" for _, path, _, _, reason in keys if reason):
            self._git("checkout-index", "--stdin", "-z", "--prefix=../converted/", given=converted)
        for key in keys:
            _, path, mode, name, reason = key
            entry = self._by_object[name]
            if mode == _LINK:
                target = os.fsdecode(self._blobs.read(entry.digest))
                self._by_path[key] = Entry(
                    Kind.LINK, mtime_ns=self._mtime_ns, size=entry.size, target=target
                )
                continue
            if reason:
                entry = self._store_file(self._home / "converted" / path)
            elif entry.lines == 3 and entry.size < 200:
                entry = self._large_file(entry)
            bits = 0o755 if mode == "100755" else 0o644
            self._by_path[key] = entry._replace(mode=bits, mtime_ns=self._mtime_ns)
        if converted:
            shutil.rmtree(self._home / "converted")

    def _large_file(self, entry: Entry) -> Entry:
        """What a Git LFS pointer stands for, if this is one and the user has that."""
        if not (pointer := _LFS_POINTER.fullmatch(self._blobs.read(entry.digest))):
            return entry
        name = pointer[1].decode()
        for store in self._stores:
            if (file := store.with_name("lfs") / "objects" / name[:2] / name[2:4] / name).is_file():
                return self._store_file(file)
        self._say("some Git LFS files are only pointers. To get them: git lfs fetch --all")
        return entry

    def _git_directory(
        self, prefix: str, commit: str, index: bytes, objects: str
    ) -> dict[str, Entry]:
        """It has no remotes and no hooks, so nothing that is done in it leads anywhere else."""
        config = "[core]\n\tfilemode = true\n\trepositoryformatversion = "
        config += "0\n" if self._format == "sha1" else "1\n[extensions]\n\tobjectformat = sha256\n"
        texts = self._refs_of(prefix) | {
            "HEAD": f"{commit}\n",
            "config": config + "[gc]\n\tauto = 0\n",
            "objects/info/alternates": f"{'../' * (prefix.count('/') + 2)}{objects}\n",
        }
        files = {name: os.fsencode(text) for name, text in texts.items()} | {"index": index}
        blank = Entry(Kind.FILE, Role.CARRIED, mtime_ns=time.time_ns())
        entries = {name: file_entry(data, self._blobs, blank) for name, data in files.items()}
        entries |= {"refs": DIRECTORY, "objects/pack": DIRECTORY}
        return {f"{prefix}.git/{name}": entry for name, entry in entries.items()}

    def _refs_of(self, prefix: str) -> dict[str, str]:
        if prefix not in self._refs:
            texts = self._refs[prefix] = {}
            place = self._user.directory / prefix
            if not prefix or (place / ".git").exists():
                git = Git(place) if prefix else self._user
                kinds = ("refs/heads", "refs/tags", "refs/remotes")
                if refs := git("for-each-ref", "--format=%(objectname) %(refname)", *kinds):
                    texts["packed-refs"] = refs + "\n"
                if (shallow := git.path("shallow")).exists():
                    texts["shallow"] = shallow.read_text()
        return self._refs[prefix]


def _with_times(index: bytes, hash_name: str, files: list[Entry | None]) -> bytes:
    """An index as a checkout leaves it. Without times and sizes, every file would look changed."""
    hash_size = hashlib.new(hash_name).digest_size
    data, at = bytearray(index[:-hash_size]), 12
    for file in files if index[4:8] == b"\0\0\0\2" else ():
        if file:
            struct.pack_into(">II", data, at + 8, *divmod(file.mtime_ns, 10**9))
            struct.pack_into(">I", data, at + 36, file.size % (1 << 32))
        at += (data.index(0, at + 42 + hash_size) - at) // 8 * 8 + 8
    return bytes(data) + hashlib.new(hash_name, data).digest()
