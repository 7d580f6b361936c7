"""The places outside its copy to which a sound command writes."""

import functools
import os
import pwd
import re
import shutil
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from carve.workers.sandbox import Access, Mechanism

TEMPORARY = ("/tmp", "/var/tmp", "/dev/shm")


class ToolCache(NamedTuple):
    default: str  # In the home directory.
    variable: str = ""  # It names another place.
    program: str = ""  # If this is installed, it needs the cache even where that does not exist.
    inner: str = ""  # The part that is a cache.


_CACHES = (
    ToolCache(".cache", "XDG_CACHE_HOME", "sh"),
    ToolCache(".cache/pip", "PIP_CACHE_DIR"),
    ToolCache(".cache/uv", "UV_CACHE_DIR"),
    ToolCache(".local/share/uv"),
    ToolCache(".npm", "npm_config_cache", "npm"),
    ToolCache(".npm", "NPM_CONFIG_CACHE"),
    ToolCache(".local/share/pnpm", "PNPM_HOME", "pnpm"),
    ToolCache(".pnpm-store", "pnpm_config_store_dir"),
    ToolCache(".pnpm-store", "npm_config_store_dir"),
    ToolCache(".local/state/pnpm"),
    ToolCache(".yarn", "YARN_CACHE_FOLDER"),
    ToolCache(".cargo", "CARGO_HOME", "cargo"),
    ToolCache("go", "GOPATH", "go", "pkg"),
    ToolCache(".cache/go-build", "GOCACHE"),
    ToolCache("go/pkg/mod", "GOMODCACHE"),
    ToolCache(".ccache", "CCACHE_DIR"),
    ToolCache(".ccache", "XDG_RUNTIME_DIR", inner="ccache-tmp"),
    ToolCache(".gradle", "GRADLE_USER_HOME", "java"),
    *map(ToolCache, (".m2", ".ivy2", ".sbt", ".bun", ".gem", ".bundle", ".nuget", ".dotnet")),
)
# These tools stop if they cannot write to their cache, and for a cut tree they always want to.
_BUILD_CACHES = {"GOCACHE": "go", "CCACHE_DIR": "ccache"}
_WORD = re.compile(r"""[^\s'"`=:,;<>|&()\[\]]+""")
_VARIABLE = re.compile(r"\$(\w+)|\$\{(\w+)\}")
_LONGEST_PATH = 4096

real_path = functools.lru_cache(maxsize=1024)(os.path.realpath)


@functools.cache
def _is_installed(program: str, path: str | None) -> bool:
    return bool(program and shutil.which(program, path=path))


@functools.cache
def _account_home() -> str:
    try:
        return pwd.getpwuid(os.geteuid()).pw_dir
    except KeyError:
        return "/"


def homes(env: Mapping[str, str]) -> list[str]:
    """Java goes by the account, and other tools by HOME."""
    return list(dict.fromkeys([env.get("HOME") or _account_home(), _account_home()]))


def _place(cache: ToolCache, env: Mapping[str, str], home: str) -> str:
    return env.get(cache.variable, "").partition(":")[0] or f"{home}/{cache.default}"


def caches(env: Mapping[str, str]) -> list[str]:
    """Those that exist, and lie in no other."""
    places = {f"{_place(it, env, home)}/{it.inner}" for home in homes(env) for it in _CACHES}
    found = {real_path(place) for place in places if place[0] == "/" and os.path.isdir(place)}
    return sorted(path for path in found if not is_inside(path, found - {path}))


def moved_caches(
    env: Mapping[str, str], private: str, mechanism: Mechanism, access: Access
) -> dict[str, str]:
    """Variables that send tools to `private`, for the caches that they could not write to."""
    if mechanism is Mechanism.NONE:
        return {}
    path, home = env.get("PATH"), homes(env)[0]
    names = [
        cache.variable
        for cache in _CACHES
        if _is_installed(cache.program, path) and not os.path.exists(_place(cache, env, home))
    ]
    if mechanism is Mechanism.LANDLOCK:
        names += [name for name, program in _BUILD_CACHES.items() if _is_installed(program, path)]
        # This one holds downloads, so only the reference can show that an empty one will do.
        names += ["UV_CACHE_DIR"] * (access < Access.CACHES and _is_installed("uv", path))
    moved = {name: f"{private}/{name}" for name in names}
    if _is_installed("mvn", path) and not os.path.exists(f"{_account_home()}/.m2"):
        moved["MAVEN_OPTS"] = f"-Dmaven.repo.local={private}/maven {env.get('MAVEN_OPTS', '')}"
    return moved


def named_files(texts: Iterable[str], env: Mapping[str, str], cwd: str) -> list[str]:
    """The existing files that a command line names, as a word or inside one. No program is one."""
    found = set()
    for word in {word for text in texts for word in _words(text)}:
        path = _VARIABLE.sub(lambda it: env.get(it[1] or it[2], ""), word)
        path = os.path.join(cwd, homes(env)[0] + path[1:] if path[:2] == "~/" else path)
        if os.path.exists(path) and not os.path.isdir(path) and not os.access(path, os.X_OK):
            found.add(os.path.realpath(path))
    return sorted(path for path in found if not is_inside(path, ("/proc", "/sys")))


@functools.lru_cache(maxsize=4096)
def _words(text: str) -> frozenset[str]:
    """All that may be a path: the text, an option's value, and what stands in quotes or alone."""
    glued = re.sub(r"""["']""", "", text).replace("\\ ", "\0")
    words = {text, text.partition("=")[2], *re.split("""["']""", text)}
    words |= {word.replace("\0", " ") for word in (*_WORD.findall(text), *_WORD.findall(glued))}
    words |= {word[2:] for word in words if re.match(r"-\w/", word)}
    return frozenset(it for it in words if re.search("[/$]", it) and len(it) < _LONGEST_PATH)


def is_inside(path: str, directories: Iterable[str]) -> bool:
    """A directory counts as inside itself."""
    return any((path + "/").startswith(it.rstrip("/") + "/") for it in directories)


def all_but(directory: str, excluded: str) -> list[str]:
    """The fewest paths that hold all of a directory but one path."""
    if is_inside(directory, [excluded]):
        return []
    if not is_inside(excluded, [directory]):
        return [directory]
    try:
        with os.scandir(directory) as listing:
            inner = sorted(item.path for item in listing if not item.is_symlink())
    except OSError:
        return []
    return [path for item in inner for path in all_but(item, excluded)]
