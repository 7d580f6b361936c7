"""Which installed package a file belongs to, and inside which an error was raised."""

import contextlib
import functools
import json
import os
import re
from collections.abc import Iterator
from pathlib import Path

_SITE = re.compile(r"(.*/(?:site|dist)-packages)/(.+)")
_NODE_MODULE = re.compile(r"(?:.*/)?node_modules/(?:@[^/]+/)?[^/.][^/]*(?=/)")
# What these load is their own business.
_INSTALLER = re.compile(r"/node_modules/(?:npm|pnpm|yarn|corepack)/")
# Ruby, Rust and Go keep a package's version in its path.
_NAMED_IN_PATH = re.compile(
    r"/(?:gems|registry/src/[^/]+)/([\w.-]+?)-(\d+\.\d[\w.+-]*)/(?!gems/)|/pkg/mod/(\S+?)@(v[^/]+)/"
)
_FRAME = re.compile(
    r'^[ |]*File "([^"\n]+)", line \d+'
    r"|^(?:[ \t]+(?:at |from |# |\u276f )?(?:.*\()?|.*panicked at )?(?:file://)?([^\s():]+\.\w+):\d+",
    re.MULTILINE,
)
# A check that fails is raised by the test runner, on behalf of the test.
_CHECK = re.compile(r"Assert|Failed\b|Expectation|\bexpect\(")
_RUNNER = re.compile(r"(?:pytest|pluggy|mocha|chai|expect|@?jest|@?vitest|rspec|minitest)\b")


def python_package(file: str) -> str | None:
    if not (found := _SITE.fullmatch(os.path.normpath(file))):
        return None
    owners = _owners(found[1])
    return owners.get(found[2]) or owners.get(re.split("[./]", found[2])[0])


@functools.cache
def _owners(site: str) -> dict[str, str]:
    """By file, since packages can share a namespace. By top-level name if none are listed."""
    from importlib.metadata import distributions  # Slow to import, and Node does without.

    owners = {}
    for distribution in distributions(path=[site]):
        head = distribution.read_text("METADATA") or distribution.read_text("PKG-INFO") or ""
        if len(fields := dict(re.findall(r"(?m)^(Name|Version): (\S+)", head)[:2])) == 2:
            listed = distribution.read_text("RECORD") or distribution.read_text("top_level.txt")
            for line in (listed or "").splitlines():
                owners[line.partition(",")[0]] = f"{fields['Name']}=={fields['Version']}"
    return owners


def node_package(file: str) -> str | None:
    found = _NODE_MODULE.match(file)
    return _manifest(found[0]) if found and not _INSTALLER.search(file) else None


@functools.cache
def _manifest(directory: str) -> str | None:
    with contextlib.suppress(OSError, ValueError, LookupError, TypeError):
        manifest = json.loads(Path(directory, "package.json").read_bytes())
        return f"{manifest['name']}=={manifest['version']}"
    return None


def raised_in(output: str, error: str, root: str) -> str | None:
    """The package of the innermost frame, passing over those of the language's own library."""
    if _CHECK.search(error[:100]):
        return None
    for frame in _frames(output, error):
        file = os.path.abspath(frame)
        in_path = _NAMED_IN_PATH.search(file)
        package = python_package(file) or node_package(file)
        if package := package or (in_path and "==".join(filter(None, in_path.groups()))):
            return None if _RUNNER.match(package) else package
        if file.startswith(root + "/") and os.path.exists(file):
            break
    return None


def _frames(output: str, error: str) -> Iterator[str]:
    """Those of this error, the innermost first."""
    frames = [(found.start(), found[1] or found[2]) for found in _FRAME.finditer(output)]
    start = re.escape(re.split(r"[<\n\0-\x04]", error)[0][:30])
    # pytest names the innermost frame below the message. Python lists all above it, the rest below.
    if (
        said := re.search(rf"(?m)^E +{start}(?s:.*?)(?:^\S+:\d+: \w+$|(?=^[-=_]{{3}}))", output)
    ) or (said := re.search(rf'(?s)File ".*\n[ |]*{start}', output)):
        yield from (file for at, file in reversed(frames) if at < said.end())
    else:
        said = re.search(rf"(?m)^.*?{start}", output)
        yield from (file for at, file in frames if at >= (said.start() if said else 0))
