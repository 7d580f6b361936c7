"""The trees that faults are seeded in: those of projects.toml, and the releases of the corpus."""

import json
import os
import shutil
import tomllib
from dataclasses import dataclass
from pathlib import Path

import build

HERE = Path(__file__).parent
RECIPES = tomllib.loads((HERE / "projects.toml").read_text())


@dataclass(frozen=True)
class Project:
    tree: Path
    env: dict[str, str]


def project(name: str, corpus: Path, has_bug: bool = False) -> Project:
    """One of projects.toml is built the first time. With `has_bug`, a case's failing release."""
    if name in RECIPES:
        home = corpus / "projects" / name
        if not (home / "tree").exists():
            _build(name, home, corpus)
        tree, programs = home / "tree", home / "venv/bin"
    else:
        case = json.loads((corpus / name / "case.json").read_text())
        tree, programs = Path(case["tree" if has_bug else "fixed"]), case["path_prefix"]
    return Project(tree, {**os.environ, "PATH": f"{programs}{os.pathsep}{os.environ['PATH']}"})


def copy(source: Path, to: Path) -> None:
    """Installed packages are only linked, which is quicker."""

    def place(file: str, new: str) -> None:
        (os.link if "node_modules" in Path(file).parts else shutil.copy2)(file, new)

    shutil.copytree(source, to, symlinks=True, copy_function=place)


def _build(name: str, home: Path, corpus: Path) -> None:
    recipe, new = RECIPES[name], home / "new"
    shutil.rmtree(home, ignore_errors=True)
    home.mkdir(parents=True)
    release = {key: recipe[key] for key in ("registry", "package", "version")}
    case = build.Case(name, "", **release, subdir=recipe.get("subdir", "."), **_NO_BUG)
    build.unpack(case, case.version, corpus, new)
    if (drivers := HERE / "drivers" / name).is_dir():
        shutil.copytree(drivers, new, dirs_exist_ok=True)
    if "pip" in recipe:
        build.make_venv(home / "venv", recipe["pip"])
    if "npm" in recipe:
        # Apart from the project, whose own package.json asks for all its tools.
        build.call(["npm", "install", "--ignore-scripts", "--prefix", ".", *recipe["npm"]], home)
        (home / "node_modules").rename(new / "node_modules")
        for file in home.glob("package*.json"):
            file.unlink()
    new.rename(home / "tree")


_NO_BUG = {"command": [], "exit_code": 0, "must_match": "", "bug": "", "real_bug": False}
