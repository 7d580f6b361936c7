import re
from pathlib import Path

import click
import pytest

from carve.cli.main import carve

ROOT = Path(__file__).parents[1]
MANUAL = sorted((ROOT / "docs").glob("*.md"))
PAGES = [*ROOT.glob("*.md"), *MANUAL, *(ROOT / "docs/internals").glob("*.md")]


def prose(page):
    return re.sub(r"(?ms)^```.*?^```$", "", page.read_text())


def anchors(page):
    """As GitHub makes them from headings."""
    headings = re.findall(r"(?m)^#+ (.+)", prose(page))
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def links(page):
    for target in re.findall(r'(?:\]\(|src=")([^)"]+)', re.sub(r"`[^`]*`", "", prose(page))):
        if "://" not in target:
            path, _, anchor = target.partition("#")
            yield (page.parent / path).resolve() if path else page, anchor


def options(command):
    context = click.Context(command)
    for parameter in command.params:
        if parameter.get_help_record(context):
            yield parameter.opts + parameter.secondary_opts
    for name in command.list_commands(context) if isinstance(command, click.Group) else ():
        yield from options(command.get_command(context, name))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_links_lead_somewhere(page):
    for path, anchor in links(page):
        assert path.exists()
        assert not anchor or anchor in anchors(path)


def test_the_readme_leads_to_every_page():
    reached = [ROOT / "README.md"]
    for page in reached:
        reached += {path for path, _ in links(page) if path in PAGES} - set(reached)
    assert {page for page in PAGES if page.parent != ROOT} <= set(reached)


def test_every_option_is_documented():
    mentioned = set(re.findall(r"(?<![\w-])--?\w[\w-]*", "".join(map(Path.read_text, MANUAL))))
    offered = {name for names in options(carve) for name in names if name.startswith("-")}
    assert len(offered) > 50
    assert offered - mentioned == set()
