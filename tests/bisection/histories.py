"""Real git histories, made quickly."""

import os
import subprocess

_IDENTITY = ("-c", "user.name=Test", "-c", "user.email=test@example.invalid")


def git(directory, *arguments, given=None):
    env = {key: value for key, value in os.environ.items() if not key.startswith("GIT_")}
    env |= {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1"}
    done = subprocess.run(
        ["git", *_IDENTITY, "-c", "protocol.file.allow=always", *map(str, arguments)],
        cwd=directory,
        env=env,
        input=given,
        capture_output=True,
    )
    assert done.returncode == 0, done.stderr
    return os.fsdecode(done.stdout).strip()


def make_history(root, last, files_at, object_format="sha1"):
    """Commits 0 to `last`, the first tagged v1. Each writes {path: text} from `files_at(n)`.

    Text that starts with #! is executable, and None deletes. Returns the hashes, oldest first.
    """
    root.mkdir(parents=True)
    git(root, "init", "-q", "-b", "main", f"--object-format={object_format}")
    stream = []
    for number in range(last + 1):
        message = f"Change {number}"
        stream.append(
            f"commit refs/heads/main\ncommitter Test <test@example.invalid> {10**9 + number} +0000"
            f"\ndata {len(message)}\n{message}\n"
        )
        for path, text in ({"number": f"{number}\n"} | files_at(number)).items():
            if text is None:
                stream.append(f"D {path}\n")
            else:
                mode = 755 if text.startswith("#!") else 644
                stream.append(f"M {mode} inline {path}\ndata {len(os.fsencode(text))}\n{text}\n")
    git(root, "fast-import", "--quiet", given=os.fsencode("".join(stream)))
    git(root, "reset", "-q", "--hard")
    commits = git(root, "rev-list", "--reverse", "main").split()
    git(root, "tag", "-a", "-m", "First", "v1", commits[0])
    return commits


def regression(culprit, percent=100, seed=0, broken=()):
    """A history whose ./check fails from `culprit` on. A trial's luck follows from the seed."""

    def files_at(number):
        script = "#!/bin/sh\n"
        if number in broken:
            script += "echo 'ImportError: no module named helpers' >&2; exit 1\n"
        elif number >= culprit:
            if percent < 100:
                luck = f"$(echo {seed} {number} $CARVE_TRIAL_INDEX | git hash-object --stdin)"
                script += f'[ $((0x$(printf %.6s "{luck}") % 100)) -lt {percent} ] || exit 0\n'
            script += "echo 'ValueError: the basket is empty' >&2; exit 1\n"
        return {"check": script}

    return files_at


def state_of(root):
    """Every path below a directory, with all that a write or a touch would change."""
    paths = (os.path.join(top, name) for top, dirs, files in os.walk(root) for name in dirs + files)
    return {p: (s.st_mode, s.st_size, s.st_ctime_ns) for p in paths for s in [os.lstat(p)]}
