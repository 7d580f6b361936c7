"""Hosts in network namespaces with no route out, which run the commands in deploy/."""

import os
import re
import secrets
import shlex
import subprocess
import sys
import tempfile
from pathlib import Path

import psutil
import yaml

import carve
from carve.tree.disk import remove

DEPLOY = Path(__file__).parents[2] / "deploy"
COMPOSE = yaml.safe_load((DEPLOY / "compose.yaml").read_text())["services"]
DOCKERFILE = (DEPLOY / "Dockerfile").read_text()
# A host's first process. Every host has its own files at one path, and its own processes.
_INIT = """
mount --bind "$1/hosts" /etc/hosts && mount --bind "$1/$2" "$1/disk" && hostname "$2" || exit
[ -z "$3" ] || mount -t tmpfs none "$3" || exit
echo up; cat
"""


def ip(*args):
    subprocess.run(["ip", *args], check=True)


class Network:
    def __init__(self):
        self.root = Path(tempfile.mkdtemp(prefix="net-", dir="/tmp"))
        self.disk = self.root / "disk"
        self.disk.mkdir()
        self.token = secrets.token_hex(32)
        self.addresses, self._hosts, self._nodes, self._spaces = {}, {}, {}, []
        self._switch = self._new_space("switch")
        ip("-n", self._switch, "link", "add", "bridge", "up", "type", "bridge")

    def _new_space(self, name):
        self._spaces.append(f"{self.root.name}-{name}")
        ip("netns", "add", self._spaces[-1])
        return self._spaces[-1]

    def add_host(self, name, has_carve=True):
        space = self._new_space(name)
        address = self.addresses[name] = f"10.77.0.{len(self.addresses) + 1}"
        ip("-n", self._switch, "link", "add", name, "type", "veth", "peer", "eth0", "netns", space)
        ip("-n", self._switch, "link", "set", "dev", name, "master", "bridge", "up")
        ip("-n", space, "address", "add", f"{address}/24", "dev", "eth0")
        for device in ("lo", "eth0"):
            ip("-n", space, "link", "set", device, "up")
        names = {"localhost": "127.0.0.1"} | self.addresses
        (self.root / "hosts").write_text("".join(f"{a} {n}\n" for n, a in names.items()))
        for directory in ("home", "tmp"):
            (self.files(name) / directory).mkdir(parents=True)
        hidden = "" if has_carve else Path(carve.__file__).parent
        apart = (
            "ip",
            "netns",
            "exec",
            space,
            "unshare",
            "--uts",
            "--pid",
            "--fork",
            "--mount-proc",
        )
        self._hosts[name] = subprocess.Popen(
            [*apart, "sh", "-c", _INIT, "init", self.root, name, hidden],
            stdin=subprocess.PIPE,  # The host lives until this closes.
            stdout=subprocess.PIPE,
        )
        assert self._hosts[name].stdout.readline() == b"up\n"
        # The image's own line, which keeps Ray from asking for cloud metadata.
        quieten = re.search(r"^RUN (.*ray_bootstrap_config.*)", DOCKERFILE, re.MULTILINE)[1]
        subprocess.run(self.on(name, "sh", "-c", quieten), env=self.env(name), check=True)

    def files(self, name):
        """Where a host's disk is, as seen from outside."""
        return self.root / name

    def env(self, name):
        return dict(re.findall(r"^ENV (\w+)=(.*)", DOCKERFILE, re.MULTILINE)) | {
            "PATH": f"{Path(sys.executable).parent}:{os.defpath}:/usr/sbin",
            "HOME": str(self.disk / "home"),
            "TMPDIR": str(self.disk / "tmp"),
            "RAY_AUTH_TOKEN": self.token,
            "NODE": name,
        }

    def on(self, name, *argv):
        (init,) = psutil.Process(self._hosts[name].pid).children()
        spaces = ("--net", "--mount", "--uts", "--pid", f"--target={init.pid}")
        return ["nsenter", *spaces, "env", f"--chdir={self.disk}", *map(str, argv)]

    def start_node(self, name, service="worker"):
        """Run a Compose service's command on a new host."""
        self.add_host(name, has_carve=service == "head")
        command = re.sub(r"\$\{\w+:-(\w+)\}", r"\1", COMPOSE[service]["command"])
        # With no route out, Ray cannot work out its own address.
        own = (f"--node-ip-address={self.addresses[name]}", f"--node-name={name}")
        with (self.root / f"{name}.log").open("w") as log:
            self._nodes[name] = subprocess.Popen(
                self.on(name, *shlex.split(command), *own),
                env=self.env(name),
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )

    def is_up(self, name):
        log = (self.root / f"{name}.log").read_text()
        assert self._nodes[name].poll() is None, log
        return "Ray runtime started" in log

    def kill(self, name):
        """As in a power cut, every process on the host ends at once."""
        for process in filter(None, (self._hosts.pop(name, None), self._nodes.pop(name, None))):
            process.communicate()

    def cut_off(self, name):
        """The host sees no change, and no packet gets through."""
        ip("-n", self._switch, "link", "set", "dev", name, "nomaster")

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for name in self.addresses:
            self.kill(name)
        for space in self._spaces:
            ip("netns", "delete", space)
        remove(self.root)
