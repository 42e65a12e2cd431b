"""The app's code on an emulated phone CPU, with the Linux wheels of the versions that the APK pins."""

import json
import subprocess
import sys
import tomllib
from pathlib import Path

from fakes import zipped

ROOT = Path(__file__).parents[2]


def test_importing_measuring_and_answering(tiny_bundle, tmp_path):
    needs = tomllib.loads((ROOT / "android_demo/pyproject.toml").read_text())["project"]["dependencies"]
    needs = [need for need in needs if not need.startswith(("edgecall", "flet"))]
    pins = dict(need.split("==") for need in needs if "==" in need)
    emulator = [sys.executable, ROOT / "scripts/emulate.py", *(f"--with={need}" for need in needs), "cortex-a76"]
    script = [Path(__file__).with_name("aarch64.py"), zipped(tiny_bundle, tmp_path), tmp_path, *pins]
    seen = json.loads(subprocess.run([*emulator, *script], stdout=subprocess.PIPE, check=True).stdout)
    assert (seen["machine"], seen["versions"]) == ("aarch64", pins)
    assert {"numpy", "onnxruntime", "pydantic-core", "rpds-py", "tokenizers"} <= pins.keys()
    assert seen["speed"]["decode_tokens_per_second"] > 0
    assert seen["kinds"] == ["call", "ask", "confirm", "call"]
    assert seen["phone"] == [1, "Email", "ana@example.com · Lunch"]
