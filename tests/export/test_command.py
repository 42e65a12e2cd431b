"""`edgecall export` and `edgecall demo`, against a hub that the test serves."""

import hashlib
import json
import os
import re
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
import tiny
from click.testing import CliRunner
from reference.values import write_adapter

import edgecall
from edgecall.cli import main
from edgecall.cli.demo import MODEL, OPEN_MODEL

COMMIT = "a" * 40
ROUTE = re.compile(r"/(?P<api>api/models/)?(?P<name>[^/]+/[^/?]+)(/(?P<verb>\w+)/\w+/?(?P<file>[^?]*))?")


class Hub(BaseHTTPRequestHandler):
    """As on the real hub, a gated repository lists its files and withholds their content."""

    def do_GET(self):
        route = ROUTE.match(self.path)
        folder = self.server.repositories.get(route and route["name"])
        if not folder:
            return self.answer(404, b"{}", **{"X-Error-Code": "RepoNotFound"})
        if route["api"]:
            return self.answer(200, json.dumps(self.listing(route, folder)).encode())
        if route["name"] == MODEL:
            return self.answer(403, b"{}", **{"X-Error-Code": "GatedRepo"})
        self.server.served.add(route["file"])
        content = (folder / route["file"]).read_bytes()
        return self.answer(200, content, ETag=hashlib.sha1(content).hexdigest(), **{"X-Repo-Commit": COMMIT})

    do_HEAD = do_GET

    def listing(self, route, folder):
        files = {file.name: file.read_bytes() for file in folder.iterdir()}
        if route["verb"] == "tree":
            return [
                {"type": "file", "path": name, "size": len(data), "oid": hashlib.sha1(data).hexdigest()}
                for name, data in files.items()
            ]
        return {"id": route["name"], "sha": COMMIT, "siblings": [{"rfilename": name} for name in files]}

    def answer(self, status, body, **headers):
        self.send_response(status)
        for name, value in {"Content-Length": len(body), **headers}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body if self.command == "GET" else b"")

    def log_message(self, *_):
        pass


@pytest.fixture
def hub(tiny_checkpoints, tmp_path):
    """A server whose `run` starts an edgecall command that knows no other hub."""
    with ThreadingHTTPServer(("127.0.0.1", 0), Hub) as server:
        server.repositories = {MODEL: tiny_checkpoints("native"), OPEN_MODEL: tiny_checkpoints("llama")}
        server.served = set()
        kept = {k: v for k, v in os.environ.items() if not k.startswith("HF_") and not k.lower().endswith("_proxy")}
        ours = {"HF_ENDPOINT": f"http://127.0.0.1:{server.server_port}", "HF_HOME": str(tmp_path / "hub")}
        options = {"env": kept | ours, "cwd": tmp_path, "capture_output": True, "text": True}
        server.run = lambda *words: subprocess.run([sys.executable, "-m", "edgecall", *words], **options)
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.shutdown()


def test_export_shows_progress_then_size_and_error(tiny_checkpoints, tmp_path):
    adapter, bundle = write_adapter(tmp_path / "adapter", "all_linear"), tmp_path / "new/bundle"
    words = ["export", tiny_checkpoints("gemma"), "-o", bundle, "--adapter", adapter]
    result = CliRunner().invoke(main, map(str, words))
    assert result.exit_code == 0, result.output
    manifest = edgecall.load(bundle).manifest
    assert 0 < manifest.quality.mean_kl < 0.05
    expected = ("Calibrating", "Running the new bundle", "at int8", " MB", f"KL {manifest.quality.mean_kl:.4f}")
    assert re.search(".*".join(expected), result.output, re.DOTALL)


def test_export_by_name_downloads_only_what_it_reads(hub, tmp_path):
    folder = hub.repositories["someone/tiny"] = tiny.checkpoint(tmp_path / "repository", shards=2)
    (folder / "LICENSE").write_text("The terms.")
    needed = {file.name for file in folder.iterdir()}
    (folder / "pytorch_model.bin").write_text("The same weights again.")
    run = hub.run("export", "someone/tiny", "-o", "bundle")
    assert run.returncode == 0, run.stderr
    assert hub.served == needed
    assert edgecall.load(tmp_path / "bundle").manifest.source == "someone/tiny"
    assert (tmp_path / "bundle/LICENSE").read_text() == "The terms."


@pytest.mark.parametrize(
    ("name", "advice"),
    [(MODEL, [f"huggingface.co/{MODEL}", "accept its licence", "hf auth login"]), ("some/typo", ["spelling"])],
    ids=["gated", "missing"],
)
def test_a_refusal_by_the_hub_says_what_to_do(hub, tmp_path, name, advice):
    run = hub.run("export", name, "-o", "bundle")
    assert run.returncode == 1
    assert all(words in run.stderr for words in advice), run.stderr
    assert "Traceback" not in run.stderr
    assert not list(tmp_path.glob("*bundle*"))


def test_the_demo_explains_the_gate_and_exports_the_open_model_once(hub):
    first, second = hub.run("demo"), hub.run("demo")
    for run in (first, second):
        assert run.returncode == 0, run.stderr
        assert "accept its licence" in run.stdout
        assert f"Model: {OPEN_MODEL} (not FunctionGemma)" in run.stdout
    assert f"Wrote bundles{os.sep}" in first.stdout
    assert "Wrote" not in second.stdout
