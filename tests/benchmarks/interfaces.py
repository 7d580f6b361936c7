#!/usr/bin/env python3
"""Time every command through the command line, the Python API and MCP, at two sizes.

The user's command is instant and Ray stays off, so the times are carve's own. Each is the least of
up to three calls, whose results are checked. The command line starts a process for each call, and
its peak memory is shown. The API and the server start once, which the first row shows.
"""

import argparse
import asyncio
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

from mcp import Client, StdioServerParameters

import carve
from carve.cli.main import COMMANDS
from carve.plain import to_plain

CARVE = [sys.executable, "-P", "-m", "carve"]
NEEDLE = "if grep -rq needle {}; then echo found; exit 1; fi"
FLAKY = "seq 100; if [ $((CARVE_TRIAL_INDEX % 3)) = 0 ]; then echo boom >&2; exit 1; fi"

PEAK = """import os, subprocess, sys
quiet = dict.fromkeys(("stdout", "stderr"), subprocess.DEVNULL)
print(os.wait4(subprocess.Popen(sys.argv[1:], **quiet).pid, 0)[2].ru_maxrss)"""
REPEATS, SECONDS_FOR_REPEATS = 3, 4


class Call(NamedTuple):
    unit: str
    count: int
    arguments: dict
    wanted: dict  # Part of the result: a quick wrong answer is no measurement.


def make_project(root, scale):
    """A repository in which each commit adds a file, and one of them the needle."""
    count, stream = 100 * scale, []
    for number in range(count + 1):
        lines = [f"value_{number}_{line} = {line}\n" for line in range(20)]
        text = "".join(lines) + "needle\n" * (number == count // 3)
        stream += [
            "commit refs/heads/main\ncommitter b <b@example.com> 1000000000 +0000\ndata 0\n",
            f"M 644 inline src/{number % 10}/{number}.txt\ndata {len(text)}\n{text}\n",
        ]
    subprocess.run(["git", "init", "-q", "-b", "main", root], check=True)
    git = ["git", "-C", root]
    subprocess.run([*git, "fast-import", "--quiet"], input="".join(stream).encode(), check=True)
    subprocess.run([*git, "checkout", "-q", "main"], check=True)


def make_calls(home, scale):
    """No call depends on another, or changes what another reads."""
    project, data, count = home / "project", home / "data", 100 * scale
    make_project(project, scale)
    data.mkdir()
    records = [{"id": n, "tags": ["needle" if n == count else "a"]} for n in range(30 * count)]
    (data / "input.json").write_text(json.dumps(records, indent=1))
    files = [str(path.relative_to(project)) for path in project.rglob("*.txt")]
    here, copies = {"cwd": str(project)}, {"no_ray": True, "jobs": 2}
    stored = {"store": str(home / "recorded"), **here}
    baseline = str(carve.run(FLAKY, repeat=count, **stored).path)
    search = {"command": NEEDLE.format("src"), **copies}
    tree = {"directory": str(project), **search}
    cut = {"cwd": str(data), "input": "input.json", "command": NEEDLE.format("{input}"), **copies}
    trials, done = {"command": FLAKY, **here}, {"status": "completed"}
    return {
        "check": Call("files", count, tree, {"exit_code": 1}),
        "reduce": Call(
            "files", count, {**tree, "output": str(home / "out"), "force": True},
            {"after": {"files": 1, "lines": 1, "bytes": 7}, "verified": True, **done},
        ),
        "minimize": Call(
            "JSON records", len(records), cut, {"units_after": 4, "final_verified": True, **done}
        ),
        "bisect": Call(
            "commits and files", count, {"good": f"HEAD~{count}", **search, **here},
            {"status": "found"},
        ),
        "run": Call("trials", count, {"repeat": count, **trials}, {"matched": count // 3, **done}),
        "verify": Call(
            "trials", count, {"baseline": baseline, **trials}, {"status": "target_observed"}
        ),
        "inspect": Call("trials", count, stored, {"next_offset": 20}),
        "compare": Call("trials", count, stored, {"warnings": []}),
        "bundle": Call("files", count, {"run": baseline, "files": files, **here}, {"warnings": []}),
        "artifacts": Call("trials", count, stored, {"status": "ok", "count": 1}),
    }  # fmt: skip


def as_words(arguments):
    for key, value in arguments.items():
        option = "--file" if key == "files" else f"--{key.replace('_', '-')}"
        if key in ("directory", "baseline", "run"):
            yield value
        elif value is True:
            yield option
        else:
            yield from (f"{option}={it}" for it in (value if isinstance(value, list) else [value]))


async def through_cli(name, arguments):
    argv = [*CARVE, name, "--json", *as_words(arguments)]
    with subprocess.Popen(argv, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as process:
        return json.load(process.stdout)


def peak_megabytes(name, call):
    """Under a small parent, since a child's peak starts at the size of whoever forked it."""
    argv = [sys.executable, "-S", "-c", PEAK, *CARVE, name, *as_words(call.arguments)]
    return int(subprocess.check_output(argv)) / (1e6 if sys.platform == "darwin" else 1e6 / 1024)


async def through_api(name, arguments):
    return to_plain(getattr(carve, name)(**arguments))


async def least_seconds(action, *arguments):
    times = []
    while len(times) < REPEATS and sum(times) < SECONDS_FOR_REPEATS:
        started = time.perf_counter()
        await action(*arguments)
        times.append(time.perf_counter() - started)
    return min(times)


async def checked(through, name, call):
    result = await through(name, call.arguments)
    if {key: result.get(key) for key in call.wanted} != call.wanted:
        sys.exit(f"{name} {through.__name__.replace('_', ' ')} went wrong: {result}")


async def start(*argv):
    subprocess.run(argv, check=True, capture_output=True)


async def list_tools(server):
    async with Client(server) as client:
        await client.list_tools()


def print_row(*cells):
    print(f"| {' | '.join(cells)} |", flush=True)


def growth(values, form):
    return " → ".join(format(value, form) for value in values)


async def measure(scratch, names, scales):
    python = (sys.executable, "-P", "-c")
    # This writes the bytecode that an installed carve has.
    await start(*python, "import carve.cli.main, carve.mcp.server")
    sizes = [make_calls(scratch / f"scale-{scale}", scale) for scale in scales]
    server = StdioServerParameters(command=CARVE[0], args=[*CARVE[1:], "mcp"], env=dict(os.environ))
    starts = [
        await least_seconds(start, *CARVE, "--help"),
        await least_seconds(start, *python, "import carve; carve.run"),
        await least_seconds(list_tools, server),
    ]
    print_row("Command", "Input", "Command line (s)", "Python (s)", "MCP (s)", "Memory (MB)")
    print_row("---", "---", *["--:"] * 4)
    print_row("Start", "", *(f"{seconds:.2f}" for seconds in starts), "")
    async with Client(server) as client:

        async def through_mcp(name, arguments):
            result = await client.call_tool(name, arguments)
            return result.structured_content or {"error": result.content}

        once = {"command": "true", "repeat": 1, "cwd": sizes[0]["run"].arguments["cwd"]}
        rows = [("run", [Call("trial", 1, once, {"passed": 1})])]
        rows += [(name, [size[name] for size in sizes]) for name in sizes[0]]
        for name, calls in (row for row in rows if not names or row[0] in names):
            cells = []
            for through in (through_cli, through_api, through_mcp):
                offered = calls if through is through_cli or name in carve.__all__ else ()
                times = [await least_seconds(checked, through, name, call) for call in offered]
                cells.append(growth(times, ".2f"))
            counts = f"{growth((call.count for call in calls), ',')} {calls[0].unit}"
            peaks = growth((peak_megabytes(name, call) for call in calls), ".0f")
            print_row(f"`{name}`", counts, *cells, peaks)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("commands", nargs="*", help="default: all")
    parser.add_argument("--scales", type=int, nargs="+", default=[1, 10], metavar="N")
    arguments = parser.parse_args()
    if unknown := set(arguments.commands) - ({*COMMANDS} - {"mcp"}):
        parser.error(f"no such command: {', '.join(unknown)}")
    with tempfile.TemporaryDirectory() as name:
        for variable in ("CARVE_ADDRESS", "CARVE_STORE", "PYTHONDONTWRITEBYTECODE"):
            os.environ.pop(variable, None)
        os.environ["XDG_STATE_HOME"] = f"{name}/state"
        os.environ.setdefault("PYTHONPYCACHEPREFIX", f"{name}/bytecode")
        asyncio.run(measure(Path(name), arguments.commands, arguments.scales))


if __name__ == "__main__":
    main()
