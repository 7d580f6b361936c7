"""From the notes that a run left for `inventory`, to names and versions. It runs in the sandbox."""

import contextlib
import json
import os
import platform
import re
import shutil
import subprocess
import sys
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from urllib.parse import unquote, urlsplit

from carve.oracle.versions import Versions
from carve.plain import to_plain
from carve.workers.node.inventory import NEVER_USED_NS
from carve.workers.node.packages import node_package, python_package, raised_in

_ASKING_SECONDS = 10
# Every system has these, or they come with a compiler or a version manager.
_ORDINARY = re.compile(
    r"""(?x) \[ | sh | dash | arch | awk | basename | cat | chmod | cmp | comm | cp | cut | date
    | diff | dirname | echo | env | expr | false | file | find | getconf | [ef]?grep | head
    | hostname | id | kill | ldconfig | ldd | ln | locale | ls | mkdir | mktemp | mv | nice | nohup
    | nproc | od | paste | printenv | printf | ps | pwd | g?readlink | realpath | rm | rmdir | sed
    | seq | sleep | sort | stat | stty | tail | tee | test | timeout | touch | tput | tr | true
    | uname | uniq | wc | which | xargs | yes | (?:[\w-]+-)?(?:ar|as|ld(?:\.\w+)?|nm|ranlib|strip)
    | (?:llvm-symbolizer|addr2line|objdump).* | (?:py|rb|nod)env.* | asdf | mise | rustup"""
)
# A script that ignored `--version` would do its work instead, so of scripts only these are asked.
_TELLS = re.compile(
    r"bundle|ccache|clang.*|composer|corepack|g\+\+|gcc|gradle|kotlinc?|mvn|node|npm|npx|perl|php"
    r"|pnpm|python[\d.]*|rake|rspec|ruby|scalac?|yarn"
)
_VERSION_WORDS = {"go": "version", "zig": "version", "openssl": "version", "lua": "-v"}
_VERSION = re.compile(r"(?<![\d.])\d+\.\d+(?:\.\d+)*(?:[-.]?(?:a|b|rc|alpha|beta|nightly)[.\d]*)?")
_WORD = re.compile(r"""[^\s'"`;&|<>()=]+""")


def main() -> None:
    notes = Path(sys.argv[2])
    run = json.loads((notes / "run.json").read_bytes())
    pythons, files = _python_notes(notes / "python-files")
    packages = sorted({it for file in files if (it := python_package(file))}, key=str.lower)
    modules = sorted({it for file in _node_files(notes / "node") if (it := node_package(file))})
    names = {package.partition("==")[0].lower() for package in (*packages, *modules)}
    paths = {
        name: path
        for name, path in _programs(notes / "programs", run["argv"], run["root"])
        if name not in names and not (pythons and re.fullmatch(r"python[\d.t]*|pypy[\d.]*", name))
    }
    with ThreadPoolExecutor(4) as threads:
        programs = (*pythons, *sorted(threads.map(_describe, paths, paths.values())))
    versions = Versions(
        _system(),
        programs,
        pythons[0].split()[1] if pythons else None,
        tuple(packages),
        tuple(modules),
        raised_in(run["output"], run["error"], run["root"]),
    )
    (notes / "versions.json").write_text(json.dumps(to_plain(versions)))


def _system() -> str:
    name = f"{platform.system()} {platform.release()}"
    with contextlib.suppress(OSError):
        name = platform.freedesktop_os_release()["PRETTY_NAME"]
    return f"{name}, {platform.machine()}"


def _python_notes(log: Path) -> tuple[list[str], set[str]]:
    lines = os.fsdecode(log.read_bytes()).splitlines() if log.exists() else []
    files = {line for line in lines if line.startswith("/")}
    return [line for line in dict.fromkeys(lines) if line not in files], files


def _node_files(reports: Path) -> Iterator[str]:
    for report in reports.glob("*.json"):
        # A report can be huge, and only these few of its strings matter.
        for url in re.findall(rb'"url":("(?:[^"\\]|\\.)*node_modules[^"]*")', report.read_bytes()):
            name = json.loads(url)
            yield unquote(urlsplit(name).path) if name.startswith("file:") else name


def _programs(decoys: Path, argv: list[str], root: str) -> Iterator[tuple[str, str]]:
    """Those that were looked up, those that the command names, and their scripts' interpreters."""
    used = [
        it.name
        for it in os.scandir(decoys)
        if it.stat(follow_symlinks=False).st_atime_ns != NEVER_USED_NS
    ]
    words = [argv[0], *(word for text in argv[1:] for word in _WORD.findall(text) if "/" in word)]
    for word in list(filter(os.path.isfile, words)):
        with contextlib.suppress(OSError), open(word, "rb") as file:
            if os.access(word, os.X_OK) and (found := re.match(rb"#! ?(\S+)", file.read(200))):
                words.append(os.fsdecode(found[1]))
    for word in (*used, *words):
        name, path = os.path.basename(word), shutil.which(word)
        # Version managers are written in bash, and carve itself looks for a debugger.
        is_ordinary = _ORDINARY.fullmatch(name) or (
            word in ("bash", "gdb", "lldb") and not _is_named(word, argv, words)
        )
        if path and not is_ordinary and not os.path.realpath(path).startswith(root + "/"):
            yield name, path


def _is_named(program: str, argv: list[str], words: list[str]) -> bool:
    """By the command, or by the first line of one of the tree's scripts."""
    texts = list(argv)
    for word in words:
        if not os.path.isabs(word) and os.path.isfile(word):
            with open(word, "rb") as file:
                texts.append(os.fsdecode(file.readline(200)))
    return any(program in text for text in texts)


def _describe(name: str, path: str) -> str:
    with contextlib.suppress(OSError, subprocess.TimeoutExpired):
        with open(path, "rb") as file:
            is_script = file.read(2) == b"#!"
        if _TELLS.fullmatch(name) or not is_script:
            said = subprocess.run(
                [path, _VERSION_WORDS.get(name, "--version")],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                timeout=_ASKING_SECONDS,
            )
            text = said.stdout.decode(errors="replace").replace(path, "").removeprefix(name)
            if said.returncode == 0 and (version := _VERSION.search(text)):
                real = os.path.basename(os.path.realpath(path))
                # `cc` says nothing about which compiler it is.
                maker = name in ("cc", "c++") and re.search(r"clang|gcc|g\+\+", real)
                return f"{name} {version[0]}" + (f" ({maker[0]})" if maker else "")
    return name
