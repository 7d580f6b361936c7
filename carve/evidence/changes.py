"""How the conditions of two runs differ."""

from dataclasses import dataclass
from pathlib import Path

from carve.display import show_command
from carve.evidence.context import Context, differences, name_some
from carve.evidence.folders import read_record
from carve.evidence.records import CONTEXT_FILE, Recipe, Where

FIELDS = ("command", "source", "inputs", "setup", "environment", "timeout", "concurrency")


@dataclass(frozen=True)
class RunChange:
    field: str
    detail: str


def load_context(run: Path) -> Context | None:
    return read_record(run / CONTEXT_FILE, Context) if (run / CONTEXT_FILE).exists() else None


def recipe_changes(old: Recipe, new: Recipe) -> list[RunChange]:
    """Environment values are named and never shown, since results get pasted and logged."""
    pairs = [
        # So `-- npm test` is the same command as `--command "npm test"`.
        ("command", show_command(old.argv), show_command(new.argv)),
        ("setup", *(f"--setup {recipe.setup or '(none)'}" for recipe in (old, new))),
        ("setup", *(f"--teardown {recipe.teardown or '(none)'}" for recipe in (old, new))),
        ("timeout", *(f"{r.timeout}s" if r.timeout else "derived" for r in (old, new))),
        ("concurrency", _width(old), _width(new)),
    ]
    changes = [RunChange(field, f"{one} → {other}") for field, one, other in pairs if one != other]
    if names := _changed_variables(old, new):
        changes.append(RunChange("environment", name_some(names)))
    return changes


def context_changes(old: Context, new: Context) -> list[RunChange]:
    found = differences(old.state, new.state, (*old.written, *new.written))
    return [RunChange(field, detail) for field, detail in found.items()]


def _width(recipe: Recipe) -> str:
    place = {Where.IN_PLACE: "in place", Where.COPIES: "in copies", Where.CLUSTER: "on a cluster"}
    return f"{recipe.concurrency or 'any number'} at once {place[recipe.where]}"


def _changed_variables(old: Recipe, new: Recipe) -> list[str]:
    before, after = (
        {
            name: (values[name],)
            for values in (r.captured_env, r.passed_env, r.env)
            for name in values
        }
        for r in (old, new)
    )
    return sorted(
        name for name in before.keys() | after.keys() if before.get(name) != after.get(name)
    )
