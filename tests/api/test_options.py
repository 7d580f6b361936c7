"""One declaration serves the command line, Python and MCP."""

import click
import pytest
from click.testing import CliRunner

from carve.api.requests import arguments_of, request_from
from carve.cli.options import subcommand
from carve.errors import CarveError
from carve.options.declaring import option
from carve.options.groups import BaseRequest
from carve.options.kinds import Count, Duration, Flag, Texts


class Sample(BaseRequest, section="Samples"):
    tries: Count[int] = option("So many.", default=3, within=(1, 9))
    pause: Duration[float] = option("So long.", default="2m")
    quick: Flag = option("Hurry.", flags="--quick/--slow", default=True)
    places: Texts = option("There.", "PATH", flags="--place", variable="SAMPLE_PLACES")


def values(request):
    return request.tries, request.pause, request.quick, request.places


def on_the_command_line(*words):
    command = subcommand("sample", Sample)(lambda request: click.echo(values(request)))
    return CliRunner().invoke(command, words, catch_exceptions=False).output


@pytest.mark.parametrize(
    ("words", "arguments", "wanted"),
    [
        ("", {"tries": None}, (3, 120.0, True, ("a", "b"))),
        (
            "--tries 9 --pause 500ms --slow --place c",
            {"tries": 9, "pause": 0.5, "quick": False, "places": "c"},
            (9, 0.5, False, ("c",)),
        ),
    ],
)
def test_each_way_in_gives_the_same_request(monkeypatch, words, arguments, wanted):
    monkeypatch.setenv("SAMPLE_PLACES", "a:b")
    assert values(request_from(Sample, arguments)) == wanted
    assert on_the_command_line(*words.split()) == f"{wanted}\n"


def test_each_way_in_has_the_same_range():
    for ask in (lambda: on_the_command_line("--tries", "10"), lambda: Sample(tries=10)):
        with pytest.raises(CarveError, match="--tries 10 is out of range"):
            ask()


def test_the_help_and_the_schema_tell_the_default():
    assert "So many. [default: 3]" in on_the_command_line("--help").partition("Samples:")[2]
    tries = arguments_of(Sample).json_schema()["properties"]["tries"]
    assert (tries["description"], tries["maximum"]) == ("So many. Default: 3.", 9)
