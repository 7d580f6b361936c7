"""The SDK's own client, which checks each result against its schema, drives the real program."""

import asyncio
import contextlib
import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import psutil
import pytest
from mcp import Client, StdioServerParameters

from carve.mcp.results import MAX_RESULT_BYTES, answer

SERVE = ["-P", "-m", "carve", "mcp", "--cwd"]
LINES = "".join(f"line {number}\n" for number in range(60))
# What it prints would pass for a message, if it ever reached the server's stdout.
CHECK = """#!/bin/sh
printf '{"jsonrpc": "2.0", "method": "stray"}\\nnot UTF-8: \\377\\n'
if grep -q 'line 17' a.txt && grep -q 'line 42' a.txt; then echo boom >&2; exit 1; fi
"""
SLOW_REDUCTION = {"command": "sleep 0.05; ./check", "keep": "check", "no_ray": True}


@pytest.fixture
def project(make_tree):
    return make_tree({"a.txt": LINES, "b.txt": "unused\n", "check": CHECK})


@contextlib.asynccontextmanager
async def connect(project, **options):
    strays = []

    async def note(message):
        if isinstance(message, Exception):
            strays.append(message)

    server = StdioServerParameters(
        command=sys.executable, args=[*SERVE, str(project)], env=dict(os.environ)
    )
    async with asyncio.timeout(300), Client(server, message_handler=note, **options) as client:
        yield client
    assert not strays


def saved_status(project):
    assert {"line 17", "line 42"} <= set((project / "carve-out/a.txt").read_text().splitlines())
    return json.loads((project / "carve-out/.carve/result.json").read_text())["result"]["status"]


def test_every_tool(project):
    def commit(text):
        (project / "a.txt").write_text(text)
        git = ["git", "-C", project, "-c", "user.name=t", "-c", "user.email=t@example.com"]
        for words in (["init", "-q"], ["add", "."], ["commit", "-qm", "change"]):
            subprocess.run([*git, *words], check=True)
        return subprocess.check_output([*git, "rev-parse", "HEAD"], text=True).strip()

    good, culprit, _ = commit("line 1\n"), commit(LINES + "more\n"), commit(LINES)
    used, heard = set(), []

    async def hear(progress, _total, message):
        heard.append((progress, message))

    async def drive(client):
        async def call(name, progress=None, **arguments):
            used.add(name)
            result = await client.call_tool(name, arguments, progress_callback=progress)
            assert not result.is_error, result.content
            assert json.loads(result.content[0].text) == result.structured_content
            return result.structured_content

        assert (await call("check", command=["./check"]))["exit_code"] == 1
        assert (await call("check", command=["true"]))["status"] == "no_failure"

        reduced = await call("reduce", hear, command=["./check"], keep=["check"], jobs=2)
        assert reduced["verified"] and Path(reduced["path"]) == project / "carve-out"
        assert (project / "carve-out/a.txt").read_text() == "line 17\nline 42\n"
        assert any(note.startswith("Locked onto") for note in reduced["notes"])
        steps = [step for step, _ in heard]
        assert len(steps) > 1 and steps == sorted(set(steps))

        quick = {"command": "./check", "no_ray": True}
        minimized = await call("minimize", **quick, input="a.txt", level="lines")
        assert Path(minimized["minimized_path"]).read_text() == "line 17\nline 42\n"
        bundled = await call("bundle", run=minimized["path"], files=["check"])
        replay = [sys.executable, "-I", "-S", f"{bundled['path']}/repro.py"]
        assert subprocess.run(replay, capture_output=True).returncode == 1

        found = await call("bisect", **quick, good=good, repeat=1)
        assert found["first_bad"] == culprit

        failing = await call("run", command=["./check"], repeat=3)
        assert (failing["trials"], failing["failed"]) == (3, 3)
        page = await call("inspect", run=failing["id"], trial=2, stream="stderr")
        assert page["output"][0]["text"] == "boom\n"
        (project / "a.txt").write_text("fixed\n")
        fix = {"baseline": failing["id"], "allow_change": ["source:drop the lines"]}
        verified = await call("verify", command=["./check"], **fix)
        assert verified["status"] == "target_not_observed"
        compared = await call("compare", run_a=failing["id"], run_b=verified["path"])
        assert "-boom" in compared["stderr"]["diff"]

        assert {tool.name for tool in (await client.list_tools()).tools} == used
        assert len(used) == 9

        for name, arguments, cause in [
            ("run", {}, "command: Field required"),
            ("run", {"command": "true", "progress": 1}, "progress: no such argument"),
            ("minimize", {"command": "true", "input": "absent"}, "absent does not exist"),
        ]:
            refused = await client.call_tool(name, arguments)
            assert refused.is_error and cause in refused.content[0].text

    async def main():
        async with connect(project) as client:
            await drive(client)

    asyncio.run(main())


def test_a_cause_is_proven_in_one_file(make_tree):
    def files(operator):
        return {
            "prices.py": f"def cost(price, count):\n    return price {operator} count\n",
            "main.py": "import prices\nassert prices.cost(3, 4) == 12\n",
        }

    project, good = make_tree(files("+")), make_tree(files("*"), "good")
    arguments = {"command": [sys.executable, "main.py"], "good": str(good), "one_file": True}

    async def main():
        async with connect(project) as client:
            return await client.call_tool("reduce", arguments | {"no_ray": True})

    result = asyncio.run(main()).structured_content
    assert (result["cause"], result["one_file"]["file"]) == ("proven", "repro.py")
    assert "price + count" in (Path(result["path"]) / ".carve/cause.patch").read_text()


def test_a_cancelled_reduction_is_saved_and_can_be_resumed(project):
    async def main():
        async with connect(project, mode="legacy") as client:

            async def cancel(_progress, _total, message):
                if message.startswith("Locked onto"):
                    call.cancel()

            call = asyncio.create_task(
                client.call_tool("reduce", SLOW_REDUCTION, progress_callback=cancel)
            )
            with pytest.raises(asyncio.CancelledError):
                await call
            while not (project / "carve-out").exists():
                await asyncio.sleep(0.05)
            assert saved_status(project) == "interrupted"
            resumed = await client.call_tool("reduce", SLOW_REDUCTION | {"resume": True})
            assert resumed.structured_content["verified"]
            assert any(note.startswith("Resuming") for note in resumed.structured_content["notes"])

    asyncio.run(main())


@pytest.mark.parametrize("ending, status", [("stdin closes", 0), ("SIGTERM", 143)])
def test_a_server_that_is_stopped_saves_and_leaves_nothing_running(project, ending, status):
    client = {"name": "test", "version": "1"}
    hello = {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": client}
    call = {"name": "reduce", "arguments": SLOW_REDUCTION, "_meta": {"progressToken": 1}}
    command = [sys.executable, *SERVE, project]
    with subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
    ) as server:

        def send(**message):
            print(json.dumps({"jsonrpc": "2.0", **message}), file=server.stdin, flush=True)

        send(id=1, method="initialize", params=hello)
        server.stdout.readline()
        send(method="notifications/initialized")
        send(id=2, method="tools/call", params=call)
        while not json.loads(server.stdout.readline())["params"]["message"].startswith("Locked"):
            pass
        children = psutil.Process(server.pid).children(recursive=True)
        server.stdin.close() if ending == "stdin closes" else server.send_signal(signal.SIGTERM)
        assert server.wait(120) == status
        assert all(json.loads(line).get("method") != "stray" for line in server.stdout)
    assert saved_status(project) == "interrupted"
    assert children and not psutil.wait_procs(children, timeout=60)[1]


def test_results_are_bounded_and_can_always_be_sent():
    data = {"status": "ok", "name": "caf\udce9", "diff": ["x" * 2000] * 10_000}
    result = answer(data)
    assert len(result.content[0].text.encode()) <= MAX_RESULT_BYTES
    assert result.structured_content["clipped"] and result.structured_content["status"] == "ok"
    assert "caf\\\\udce9" in result.model_dump_json()
    assert answer(data, is_page=True).is_error
    assert "clipped" not in answer({"status": "ok"}).structured_content
