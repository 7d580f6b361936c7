"""A small failing project, and a real `carve` that a test can act on while it runs."""

import contextlib
import json
import subprocess
import sys

FILES = {
    "check.sh": "".join(f"# note {n}\n" for n in range(10))
    + "[ $(cat parts/* | grep -c needle) = 4 ] && echo 'error: four needles' >&2 && exit 3\n",
    **{
        f"parts/{part}.txt": "".join(
            f"needle {part}\n" if part % 2 and line == 2 * part else f"hay {part} {line}\n"
            for line in range(24)
        )
        for part in range(8)
    },
}


def assert_verified_and_minimal(result, out):
    """Checked without carve: the tree fails, and does not once any one line is gone."""

    def fails():
        done = subprocess.run(["sh", "check.sh"], cwd=out, capture_output=True, text=True)
        return done.returncode == 3 and "four needles" in done.stderr

    assert (result["status"], result["verified"]) == ("completed", True)
    assert fails() and result["after"]["lines"] == 5
    files = [out / "check.sh", *out.glob("parts/*")]
    assert sum(len(file.read_text().splitlines()) for file in files) == result["after"]["lines"]
    for file in files:
        lines = file.read_text().splitlines(keepends=True)
        for at in range(len(lines)):
            file.write_text("".join(lines[:at] + lines[at + 1 :]))
            assert not fails(), f"{file.name} does not need {lines[at]!r}"
        file.write_text("".join(lines))


class Running:
    def __init__(self, process, log):
        self.process, self.log = process, log

    def said(self):
        return self.log.read_text()

    def result(self, status=0):
        out, _ = self.process.communicate(timeout=400)
        assert self.process.returncode == status, self.said() + out
        return json.loads(out)


@contextlib.contextmanager
def start_carve(cwd, *args, prefix=(), env=None):
    with (cwd / "stderr").open("w") as log:
        process = subprocess.Popen(
            [
                *prefix,
                sys.executable,
                "-P",
                "-m",
                "carve",
                "reduce",
                "--json",
                "--smallest",
                *map(str, args),
            ],
            cwd=cwd,
            env=env,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=log,
            text=True,
        )
    with process:
        try:
            yield Running(process, cwd / "stderr")
        finally:
            process.kill()
