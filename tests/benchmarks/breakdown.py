"""breakdown.py DIR COMMAND [OPTION=JSON...]: where the time of one reduction goes, with one slot.

With one slot nothing overlaps, so the parts add up to the wall time.
"""

import asyncio
import json
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

from carve.commands.reduce.job import reduce
from carve.options.requests import ReduceRequest
from carve.workers.pool.node import Node


def main(directory, command, *options):
    seconds, run = Counter(), Node.run

    async def timed(*arguments, **keywords):
        started = time.monotonic()
        seen = await run(*arguments, **keywords)
        seconds["command"] += seen.seconds
        seconds["slot"] += time.monotonic() - started - seen.seconds
        seconds["command_cpu"] += seen.cpu_seconds
        seconds["of_it_timeouts"] += seen.seconds * (seen.status is None)
        seconds["warm_runs"] += seen.was_warm
        seconds["their_cpu"] += seen.cpu_seconds * seen.was_warm
        return seen

    Node.run = timed
    given = {name: json.loads(value) for name, _, value in (it.partition("=") for it in options)}
    with tempfile.TemporaryDirectory() as scratch:
        places = {"output": Path(scratch, "out"), "store": Path(scratch, "store")}
        request = ReduceRequest(command, Path(directory), jobs=1, no_ray=True, **places, **given)
        result = asyncio.run(
            reduce(request, lambda it: it.note and print(it.note, file=sys.stderr))
        )
    seconds["coordinator"] = result.seconds - seconds["command"] - seconds["slot"]
    seconds |= {"wall": result.seconds, "carve_cpu": time.process_time()}
    facts = {"status": result.status, "runs": result.runs, "lines": result.after.lines}
    print(json.dumps(facts | {name: round(value, 1) for name, value in seconds.items()}))


if __name__ == "__main__":
    main(*sys.argv[1:])
