#!/usr/bin/env python3
"""Time every command through the command line, the Python API and MCP, at two sizes.

The user's command is instant and Ray stays off, so the times are carve's own. The command line
starts a process for each call. The API and the server start once, which the first row shows.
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
from carve.plain import to_plain

CARVE = [sys.executable, "-P", "-m", "carve"]
NEEDLE = "if grep -rq needle {}; then echo found; exit 1; fi"
FLAKY = "seq 100; if [ $((CARVE_TRIAL_INDEX % 3)) = 0 ]; then echo boom >&2; exit 1; fi"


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
    project, data, count = home / "project", home / "data", 100 * scale
    make_project(project, scale)
    data.mkdir()
    records = [{"id": n, "tags": ["needle" if n == count else "a"]} for n in range(30 * count)]
    (data / "input.json").write_text(json.dumps(records, indent=1))
    files = [str(path.relative_to(project)) for path in project.rglob("*.txt")]
    here, copies = {"cwd": str(project)}, {"no_ray": True, "jobs": 2}
    search = {"command": NEEDLE.format("src"), **copies}
    tree = {"directory": str(project), **search}
    cut = {"cwd": str(data), "input": "input.json", "command": NEEDLE.format("{input}"), **copies}
    trials, done = {"command": FLAKY, **here}, {"status": "completed"}
    return {
        "check": Call("files", count, tree, {"exit_code": 1}),
        "reduce": Call(
            "files", count, {**tree, "output": str(home / "out"), "force": True}, {"verified": True}
        ),
        "minimize": Call("JSON records", len(records), cut, {"final_verified": True, **done}),
        "bisect": Call(
            "commits and files", count, {"good": f"HEAD~{count}", **search, **here},
            {"status": "found"},
        ),
        "run": Call("trials", count, {"repeat": count, **trials}, {"matched": count // 3, **done}),
        "inspect": Call("trials", count, here, {"next_offset": 20}),
        "compare": Call("trials", count, here, {"warnings": []}),
        "verify": Call(
            "trials", count, {"baseline": "latest", **trials}, {"status": "target_observed"}
        ),
        "bundle": Call("files", count, {"files": files, **here}, {"warnings": []}),
        "artifacts": Call("trials in each run", count, here, {"status": "ok"}),
    }  # fmt: skip


async def through_cli(name, arguments):
    words = []
    for key, value in arguments.items():
        option = "--file" if key == "files" else f"--{key.replace('_', '-')}"
        if key in ("directory", "baseline"):
            words.append(value)
        elif value is True:
            words.append(option)
        else:
            words += [f"{option}={it}" for it in (value if isinstance(value, list) else [value])]
    return json.loads(subprocess.run([*CARVE, name, "--json", *words], capture_output=True).stdout)


async def through_api(name, arguments):
    return to_plain(getattr(carve, name)(**arguments))


def seconds_of(*argv):
    started = time.perf_counter()
    subprocess.run(argv, check=True, capture_output=True)
    return time.perf_counter() - started


async def measure(scratch, names, scales):
    sizes = [make_calls(scratch / f"scale-{scale}", scale) for scale in scales]
    load_api = [sys.executable, "-P", "-c", "import carve.cli.main, carve.mcp.server"]
    seconds_of(*load_api)  # This writes the bytecode that an installed carve has.
    starts = [seconds_of(*CARVE, "--help"), seconds_of(*load_api[:-1], "import carve; carve.run")]
    assert carve.run  # The first use imports it.
    server = StdioServerParameters(command=CARVE[0], args=[*CARVE[1:], "mcp"], env=dict(os.environ))
    started = time.perf_counter()
    async with Client(server) as client:
        await client.list_tools()
        starts.append(time.perf_counter() - started)

        async def through_mcp(name, arguments):
            result = await client.call_tool(name, arguments)
            return result.structured_content or {"error": result.content}

        print("| Command | Input | Command line | Python | MCP |\n| --- | --- | --: | --: | --: |")
        print(f"| Start | | {' | '.join(f'{seconds:.2f}' for seconds in starts)} |")
        for name in names or sizes[0]:
            cells = []
            for through in (through_cli, through_api, through_mcp):
                is_offered = through is through_cli or name in carve.__all__
                times = [await timed(through, name, calls[name]) for calls in sizes if is_offered]
                cells.append(" → ".join(f"{seconds:.2f}" for seconds in times))
            counts = " → ".join(f"{calls[name].count:,}" for calls in sizes)
            row = [f"`{name}`", f"{counts} {sizes[0][name].unit}", *cells]
            print(f"| {' | '.join(row)} |", flush=True)


async def timed(through, name, call):
    started = time.perf_counter()
    result = await through(name, call.arguments)
    seconds = time.perf_counter() - started
    assert {key: result.get(key) for key in call.wanted} == call.wanted, (name, result)
    return seconds


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("commands", nargs="*", help="default: all. Those after `run` need it")
    parser.add_argument("--scales", type=int, nargs="+", default=[1, 10], metavar="N")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        for variable in ("CARVE_ADDRESS", "CARVE_STORE", "PYTHONDONTWRITEBYTECODE"):
            os.environ.pop(variable, None)
        os.environ["XDG_STATE_HOME"] = f"{name}/state"
        os.environ.setdefault("PYTHONPYCACHEPREFIX", f"{name}/bytecode")
        asyncio.run(measure(Path(name), arguments.commands, arguments.scales))


if __name__ == "__main__":
    main()
