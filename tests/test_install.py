"""Installs as a user does, with pip, into clean environments outside the checkout. It needs the package index."""

import json
import os
import re
import shutil
import subprocess
import sys
import tarfile
import tomllib
import zipfile
from pathlib import Path

import pytest

pytestmark = pytest.mark.install

PROJECT = Path(__file__).parents[1]
DECLARED = tomllib.loads((PROJECT / "pyproject.toml").read_text())["project"]
EXTRAS = DECLARED["optional-dependencies"]
TOOLS = ["--tools", "mes outils é.py"]


class Environment:
    """A virtual environment, and a folder to work in that holds only a user's files."""

    def __init__(self, folder):
        self.bin, self.folder = folder / "my env/bin", folder
        subprocess.run([sys.executable, "-m", "venv", self.bin.parent], check=True)
        shutil.copy(PROJECT / "examples/tools.py", folder / TOOLS[1])
        (folder / "mcp.json").write_text('{"mcpServers": {"home": {"command": "python"}}}')

    def run(self, *command, status=0, input=""):
        variables = {name: value for name, value in os.environ.items() if name not in ("PYTHONPATH", "VIRTUAL_ENV")}
        variables |= {"PATH": f"{self.bin}{os.pathsep}{os.environ['PATH']}", "PIP_COMPILE": "no"}
        done = subprocess.run(command, cwd=self.folder, env=variables, input=input, capture_output=True, text=True)
        assert done.returncode == status, done.stdout + done.stderr
        return done

    def decides(self, bundle):
        """Whether the model gets through a forced call. With random weights, any of these replies is right."""
        options = ["--tool-choice", "unlock_door", "--json"]
        reply = json.loads(self.run("edgecall", "run", bundle, "Unlock the front door", *TOOLS, *options).stdout)
        return reply["usage"]["output_tokens"] > 0 and reply["kind"] in ("ask", "confirm", "declined")

    def advice(self, *arguments):
        """The extra that a command asks for, and the line that it gives to install it."""
        message = self.run("edgecall", *arguments, status=1).stderr
        found = re.search(r"`(\w+)` extra\..*pip install '\.\[\1\]'\nOr, from any folder: (.*)\n\Z", message)
        assert found, message
        return found.groups()


@pytest.fixture(scope="module")
def dist(tmp_path_factory):
    """The sdist, unpacked, and the wheel that is built from it."""
    folder = tmp_path_factory.mktemp("dist")
    build = [sys.executable, "-m", "hatchling", "build", "--directory", folder, "--target"]
    subprocess.run([*build, "sdist"], cwd=PROJECT, check=True)
    with tarfile.open(*folder.glob("*.tar.gz")) as archive:
        archive.extractall(folder)
    (source,) = folder.glob("*/")
    subprocess.run([*build, "wheel"], cwd=source, check=True)
    return source, *folder.glob("*.whl")


@pytest.fixture(scope="module")
def device(dist, tmp_path_factory):
    """The wheel, without extras. Tests that add to it come last."""
    environment = Environment(tmp_path_factory.mktemp("device"))
    environment.run("pip", "install", dist[1])
    return environment


def test_the_wheel_holds_the_package_and_nothing_else(dist):
    packed = {name for name in zipfile.ZipFile(dist[1]).namelist() if ".dist-info/" not in name}
    files = [file for file in (PROJECT / "edgecall").rglob("*") if file.is_file() and file.suffix != ".pyc"]
    assert packed == {file.relative_to(PROJECT).as_posix() for file in files}


def test_the_sdist_is_small_and_can_be_tested(dist):
    assert {"LICENSE", "NOTICE", "Makefile", ".python-version", "tests"} <= {each.name for each in dist[0].iterdir()}
    assert sum(file.stat().st_size for file in dist[0].rglob("*")) < 10e6


def test_the_device_install_runs_chats_and_measures(device, tiny_bundle):
    assert "No module named 'onnx'" in device.run("python", "-c", "import onnx", status=1).stderr
    assert device.decides(tiny_bundle)
    assert device.run("edgecall", "chat", tiny_bundle, *TOOLS, input="Hello\n").stdout.startswith("reply   ")
    quick = ["--limit", "1", "--rounds", "1", "--depths", "32", "--json"]
    report = json.loads(device.run("edgecall", "bench", tiny_bundle, *quick).stdout)
    assert report["calls"]["engines"]["edgecall"]["median_ms"] > 0 and report["speed"] and report["start"]


@pytest.mark.parametrize(
    ("extra", "arguments"),
    [
        ("export", "demo"),
        ("export", "export SOURCE -o out"),
        ("export", "export SOURCE -o out --target qnn --soc SM8650"),
        ("serve", "serve {bundle}"),
        ("mcp", "run {bundle} Hello --mcp mcp.json"),
        ("bench", "eval {bundle} tools12 --plot out.png"),
        ("bench", "bench {bundle} --plot out.png"),
        ("tune", "verify SOURCE"),
        ("tune", "tune SOURCE -o out --tools tools40 --data {project}/examples/tuning/train.jsonl"),
    ],
)
def test_a_missing_extra_is_named(device, tiny_bundle, extra, arguments):
    named, line = device.advice(*(word.format(bundle=tiny_bundle, project=PROJECT) for word in arguments.split()))
    assert named == extra
    assert EXTRAS[extra][-1] in line


def test_the_advice_works_and_then_the_wheel_exports(device, tiny_checkpoint):
    export = ["export", tiny_checkpoint, "-o", "modèle int8"]
    device.run("sh", "-c", device.advice(*export)[1])
    device.run("edgecall", *export)
    assert device.decides("modèle int8")
    assert device.advice(*export[:-1], "npu", "--target", "qnn", "--soc", "SM8650")[0] == "npu"


def test_a_git_url_exports_and_runs_on_the_oldest_libraries(dist, tiny_checkpoint, tmp_path):
    git = ["git", "-C", shutil.copytree(dist[0], tmp_path / "source"), "-c", "user.name=t", "-c", "user.email=t@test"]
    for step in ("init", "add .", "commit --no-gpg-sign --message source"):
        subprocess.run([*git, *step.split()], check=True, capture_output=True)
    oldest = [need.replace(">=", "==") for need in DECLARED["dependencies"] + EXTRAS["export"]]
    environment = Environment(tmp_path)
    environment.run("pip", "install", f"edgecall[export] @ git+{(tmp_path / 'source').as_uri()}", *oldest)
    environment.run("edgecall", "export", tiny_checkpoint, "-o", "bundle", "--precision", "int4")
    assert environment.decides("bundle")
