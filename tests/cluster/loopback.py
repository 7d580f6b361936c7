"""A Ray cluster of several nodes on loopback, for tests and benchmarks.

It runs in a process of its own, with the settings of carve's private Ray, so it contacts nothing.
"""

import json
import os
import secrets
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

import psutil

from carve.tree.disk import remove
from carve.workers.ray import environment
from carve.workers.ray.watchdog import end_session

# Ray would start an idle Python for each CPU that a node claims.
_NO_SPARE_WORKERS = {"RAY_enable_worker_prestart": "0", "RAY_prestart_worker_first_driver": "0"}


class LoopbackCluster:
    def __init__(self):
        self.directory = Path(tempfile.mkdtemp(prefix="ray-", dir="/tmp"))
        self.token = secrets.token_hex(32)
        self._raylets = {}
        # What a client needs in its environment.
        self.client_env = {
            "RAY_AUTH_MODE": "token",
            "RAY_AUTH_TOKEN": self.token,
            "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
            "RAY_TMPDIR": str(self.directory),
        }
        self._process = subprocess.Popen(
            [sys.executable, "-P", __file__],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            cwd=self.directory,
            env=environment.of_private_ray(self.directory) | self.client_env | _NO_SPARE_WORKERS,
            text=True,
            start_new_session=True,
        )
        self.address = self.add("head", cpus=0)

    def add(self, name, cpus=1, env=None, **options):
        """Commands on the node find its name in $NODE, and it has its own temporary directory."""
        self.scratch(name).mkdir()
        env = {"NODE": name, "TMPDIR": str(self.scratch(name))} | (env or {})
        order = {"env": env, "num_cpus": cpus, "node_name": name} | options
        print(json.dumps(order), file=self._process.stdin, flush=True)
        address, self._raylets[name] = json.loads(self._process.stdout.readline())
        return address

    def scratch(self, name):
        return self.directory / f"tmp-{name}"

    def actor_on(self, name):
        children = psutil.Process(self._raylets[name]).children()
        return next(child for child in children if "ray::Actor" in "".join(child.cmdline()[:1]))

    def kill(self, name):
        os.kill(self._raylets.pop(name), signal.SIGKILL)

    def remove(self, name):
        """Unlike a killed node, this one tells the head that it is leaving."""
        os.kill(self._raylets.pop(name), signal.SIGTERM)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        end_session(self._process.pid)
        self._process.kill()
        self._process.communicate()
        remove(self.directory)


def _serve():
    from ray.cluster_utils import Cluster

    from carve.workers.ray.private import leave_out_services

    leave_out_services()
    cluster, original = Cluster(), dict(os.environ)
    for line in sys.stdin:
        options = json.loads(line)
        own = options.pop("env")
        os.environ.update(own)
        node = cluster.add_node(object_store_memory=80 << 20, **options)
        for key in own:
            del os.environ[key]
        os.environ.update(original)
        print(
            json.dumps([cluster.address, node.all_processes["raylet"][0].process.pid]), flush=True
        )


if __name__ == "__main__":
    _serve()
