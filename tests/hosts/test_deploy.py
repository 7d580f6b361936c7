"""The files in deploy/, checked by their own validators, and their commands run for real.

A validator that is not installed is skipped. KUBERAY_SCHEMAS names a directory with KubeRay's CRDs.
"""

import json
import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import jsonschema
import pytest
import yaml
from network import DEPLOY, DOCKERFILE
from projects import FILES

REPOSITORY = DEPLOY.parent
TOOLS = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"


def load(name):
    return yaml.safe_load((DEPLOY / name).read_text())


def run_tool(name, *args, **env):
    if not (program := shutil.which(name, path=TOOLS)):
        pytest.skip(f"needs {name}")
    return subprocess.run([program, *args], env=os.environ | env, capture_output=True, text=True)


def assert_passes(done):
    assert done.returncode == 0, done.stdout + done.stderr


def closed(schema):
    """As Kubernetes does, refuse the fields that a CRD does not list."""
    if not isinstance(schema, dict):
        return schema
    result = {key: closed(value) for key, value in schema.items()}
    is_struct = schema.get("type") == "object" and "properties" in schema
    return {"additionalProperties": False} | result if is_struct else result


@pytest.mark.parametrize("kind", ["raycluster", "rayjob"])
def test_kuberay(kind):
    if not (schemas := os.environ.get("KUBERAY_SCHEMAS")):
        pytest.skip("needs KUBERAY_SCHEMAS")
    crd = Path(schemas, f"ray.io_{kind}s.yaml").read_text()
    versions = yaml.load(crd, yaml.CSafeLoader)["spec"]["versions"]
    (schema,) = (closed(v["schema"]["openAPIV3Schema"]) for v in versions if v["name"] == "v1")
    manifest, validator = load(f"kuberay/{kind}.yaml"), jsonschema.Draft7Validator(schema)
    validator.validate(manifest)
    manifest["spec"]["misspelt"] = True
    assert not validator.is_valid(manifest)


def test_every_file_names_the_ray_that_carve_needs():
    (series,) = re.findall(r'"ray>=([\d.]+)"', (REPOSITORY / "pyproject.toml").read_text())
    for name in ("kuberay/raycluster.yaml", "kuberay/rayjob.yaml", "ssh-cluster.yaml"):
        (version,) = re.findall(r"(?:rayVersion: |\]==)([\d.]+)", (DEPLOY / name).read_text())
        assert version.startswith(f"{series}.")


def test_every_file_names_the_python_that_carve_needs():
    wanted = (REPOSITORY / ".python-version").read_text().strip()
    for name in ("Dockerfile", "ssh-cluster.yaml", "nightly/github.yml", "nightly/gitlab.yml"):
        assert set(re.findall(r"(?<![\d.])3\.\d+", (DEPLOY / name).read_text())) == {wanted}


def test_the_cluster_launchers_file():
    program = (
        "import sys, yaml; from ray.autoscaler._private import util\n"
        "util.validate_config(util.prepare_config(yaml.safe_load(open(sys.argv[1]))))"
    )
    assert_passes(run_tool("python", "-c", program, DEPLOY / "ssh-cluster.yaml"))


def test_compose():
    command = ("docker-compose", "-f", DEPLOY / "compose.yaml", "--profile", "client", "config")
    assert_passes(run_tool(*command, RAY_AUTH_TOKEN="secret"))
    assert "RAY_AUTH_TOKEN" in run_tool(*command, RAY_AUTH_TOKEN="").stderr


def test_the_github_workflow():
    assert_passes(run_tool("actionlint", DEPLOY / "nightly/github.yml"))


def test_the_gitlab_job():
    schema = ("--builtin-schema", "vendor.gitlab-ci")
    assert_passes(run_tool("check-jsonschema", *schema, DEPLOY / "nightly/gitlab.yml"))


def test_the_image_installs_from_what_it_copies(tmp_path):
    for line in re.findall(r"^COPY (.*)", DOCKERFILE.replace("/opt", str(tmp_path)), re.MULTILINE):
        *sources, target = line.split()
        if target.endswith("/"):
            os.makedirs(target)
        subprocess.run(["cp", "-R", *sources, target], cwd=REPOSITORY, check=True)
    subprocess.run([sys.executable, "-m", "venv", tmp_path / "image"], check=True)
    install = re.search(r"^RUN (pip .*)", DOCKERFILE, re.MULTILINE)[1].replace(
        "/opt", str(tmp_path)
    )
    start = shlex.join(json.loads(re.search(r"^CMD (.*)", DOCKERFILE, re.MULTILINE)[1]))
    script = f". image/bin/activate && {install} && {start} && python -c 'import grpc, aiohttp'"
    assert_passes(subprocess.run(script, shell=True, cwd=tmp_path, capture_output=True, text=True))


class GitHub:
    store, shell = "../temp/carve-store", ("bash", "-e", "-c")

    def __init__(self, temp):
        steps = load("nightly/github.yml")["jobs"]["reduce"]["steps"]
        self.install, self.reduce = (step["run"] for step in steps if "run" in step)
        self.env = {"RUNNER_TEMP": str(temp), "GITHUB_STEP_SUMMARY": str(temp / "summary")}
        self.env["CARVE_PYTHON"] = sys.executable

    def shown(self, _done):
        return Path(self.env["GITHUB_STEP_SUMMARY"]).read_text()


class GitLab:
    store, shell = ".carve-store", ("bash", "-eo", "pipefail", "-c")

    def __init__(self, temp):
        job = load("nightly/gitlab.yml")["carve"]
        self.install, self.reduce = "\n".join(job["before_script"]), "\n".join(job["script"])
        self.env = {"CARVE_VENV": str(temp / "carve")}

    def shown(self, done):
        return done.stdout


@pytest.mark.parametrize("service", [GitHub, GitLab])
def test_a_nightly_job_is_green_then_red_and_resumes(tmp_path, make_tree, service):
    if not shutil.which("jq"):
        pytest.skip("needs jq")
    (tmp_path / "temp").mkdir()
    job, checkout = service(tmp_path / "temp"), make_tree(FILES)

    def step(script, **env):
        env = os.environ | job.env | {"CARVE_SOURCE": str(REPOSITORY)} | env
        return subprocess.run(
            [*job.shell, script], cwd=checkout, env=env, capture_output=True, text=True
        )

    def night(command, budget):
        """A fresh checkout, with nothing but the cache."""
        shutil.rmtree(checkout / "carve-out", ignore_errors=True)
        make_tree(FILES)
        done = step(job.reduce, TEST_COMMAND=command, TIME_BUDGET=budget)
        return done, json.JSONDecoder().raw_decode(done.stdout)[0]

    commit = "git add *.* && git -c user.name=t -c user.email=t@example.org commit -qm night"
    assert_passes(step(job.install))
    assert_passes(step(f"git init -q && {commit}"))
    assert_passes(night("true", "5m")[0])
    # The first night needs dozens of rounds of a second, which its budget cannot hold.
    slow = f"[ -e {tmp_path}/quick ] || sleep 1; sh check.sh"
    first, cut_short = night(slow, "20s")
    assert (first.returncode, cut_short["status"]) == (1, "limit_reached")
    assert list((checkout / job.store).rglob("cache.sqlite"))
    (tmp_path / "quick").touch()
    second, finished = night(slow, "10m")
    assert (second.returncode, finished["status"]) == (1, "completed")
    assert "afresh" in first.stderr and "afresh" not in second.stderr
    assert (checkout / "carve-out/REPRO.md").read_text() in job.shown(second)
    assert night("no-such-command", "5m")[0].returncode == 1
    green = step("git rev-parse HEAD").stdout.strip()
    assert_passes(step(f"echo new >broken.txt && {commit}"))
    third, proven = night("! grep -s new *.txt", "5m")
    assert (third.returncode, proven["proof"]["good"]) == (1, green)
