"""Runs Python on an emulated CPU, with this checkout and the real wheels of its dependencies.

    python scripts/emulate.py cortex-a72 -m edgecall run BUNDLE "Set a timer" --tools tools.py
    python scripts/emulate.py --with onnxruntime==1.27.0 --with 'tokenizers==0.23.*' i8mm script.py

It needs x86-64 Debian 12, and neither root nor an installed qemu. What it fetches is unpacked under build/emulation, or
EDGECALL_EMULATION_DIR; delete that folder to get newer wheels. Emulation checks results. Its timings mean nothing.
"""

import argparse
import compileall
import hashlib
import os
import re
import subprocess
import sys
import tempfile
import tomllib
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

PROJECT = Path(__file__).resolve().parents[1]
STORE = Path(os.environ.get("EDGECALL_EMULATION_DIR") or PROJECT / "build" / "emulation").resolve()
PYTHON = "3.11"  # Debian 12's


class Cpu(NamedTuple):
    machine: str
    qemu: str
    part: int = 0  # Arm's number for the core


CPUS = {
    "cortex-a53": Cpu("aarch64", "cortex-a53", 0xD03),
    "cortex-a72": Cpu("aarch64", "cortex-a72", 0xD08),
    "cortex-a76": Cpu("aarch64", "cortex-a76", 0xD0B),
    # qemu 7.2 miscomputes SME, and phones seldom expose SVE. Signing pointers is very slow to emulate.
    "i8mm": Cpu("aarch64", "max,sme=off,sve=off,pauth=off", 0xD4E),
    "avx2": Cpu("x86_64", "Haswell-noTSX,-pcid,-x2apic,-tsc-deadline,-invpcid"),  # without what qemu would warn of
}


def made(name: str, make: Callable[[Path], None]) -> Path:
    """A folder of the store. It appears whole or not at all, so an interrupted run is simply repeated."""
    folder = STORE / name
    if not folder.exists():
        STORE.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=STORE) as scratch:
            (draft := Path(scratch, name)).mkdir()
            make(draft)
            if not folder.exists():  # another run may have been quicker
                draft.rename(folder)
    return folder


def run(*command: object, cwd: Path | None = None) -> None:
    subprocess.run([str(word) for word in command], cwd=cwd, stdout=sys.stderr, check=True)


def precompile(folder: Path) -> None:
    """Bytecode is the same on every CPU, and many times quicker to make here."""
    if sys.version.startswith(f"{PYTHON}."):
        compileall.compile_dir(folder, quiet=2, rx=re.compile(r"/(tests?|f2py|tools|transformers|quantization)/"))


def unpack_system(root: Path) -> None:
    """Debian's aarch64 Python with its libraries, and qemu. apt keeps its state apart from the system's."""
    state = root.parent / "apt"
    for name in ("lists", "archives"):
        (state / name / "partial").mkdir(parents=True)
    (state / "status").touch()
    settings = [f"Dir::State={state}", f"Dir::State::status={state}/status", f"Dir::Cache={state}"]
    settings += ["APT::Architectures::=amd64", "APT::Architectures::=arm64", "APT::Sandbox::User=root"]
    apt = ["apt-get", "-qq", *(f"-o{setting}" for setting in settings)]
    run(*apt, "update")
    run(*apt, "install", "--download-only", "--no-install-recommends", f"python{PYTHON}:arm64", "libstdc++6:arm64")
    for package in state.glob("archives/*.deb"):
        if not package.stem.endswith("amd64"):
            run("dpkg-deb", "--extract", package, root)
    run(*apt, "download", "qemu-user-static", cwd=state)
    run("dpkg-deb", "--extract", *state.glob("qemu-user*.deb"), state / "qemu")
    for machine in {cpu.machine for cpu in CPUS.values()}:
        (state / "qemu/usr/bin" / f"qemu-{machine}-static").rename(root / f"qemu-{machine}")
    precompile(root / f"usr/lib/python{PYTHON}")


def wheels(machine: str, extras: list[str]) -> Path:
    needs = tomllib.loads((PROJECT / "pyproject.toml").read_text())["project"]["dependencies"] + sorted(extras)

    def install(folder: Path) -> None:
        platforms = [f"--platform=manylinux_2_{glibc}_{machine}" for glibc in range(17, 37)]
        options = ["--quiet", "--no-compile", "--only-binary=:all:", f"--python-version={PYTHON}", *platforms]
        run(sys.executable, "-m", "pip", "install", f"--target={folder}", *options, *needs)
        precompile(folder)

    return made(f"wheels-{machine}-{hashlib.sha256(repr(needs).encode()).hexdigest()[:12]}", install)


def guest_root(name: str) -> Path:
    """The files that qemu shows in place of the host's. onnxruntime crashes on an x86 /proc/cpuinfo."""

    def fill(root: Path) -> None:
        for folder in ("lib", "usr"):
            (root / folder).symlink_to(Path("..", "system", folder))
        core = f"CPU implementer: 0x41\nCPU architecture: 8\nCPU variant: 0x0\nCPU part: {CPUS[name].part:#x}\n"
        (root / "proc").mkdir()
        cores = (f"processor: {index}\n{core}CPU revision: 0\n\n" for index in range(os.sysconf("SC_NPROCESSORS_CONF")))
        (root / "proc/cpuinfo").write_text("".join(cores))

    return made(name, fill)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--with", dest="extras", action="append", default=[], help="another requirement, or a pin")
    parser.add_argument("cpu", choices=CPUS)
    parser.add_argument("arguments", nargs=argparse.REMAINDER, help="for Python")
    given = parser.parse_args()
    cpu = CPUS[given.cpu]
    try:
        system = made("system", unpack_system)
        packages = [wheels(cpu.machine, given.extras)] if cpu.machine == "aarch64" or given.extras else []
    except (OSError, subprocess.CalledProcessError) as error:
        sys.exit(f"Cannot set up emulation, which needs x86-64 Debian 12, pip and their package servers: {error}")
    guest = [sys.executable]
    if cpu.machine == "aarch64":
        guest = ["-L", str(guest_root(given.cpu)), str(system / f"usr/bin/python{PYTHON}")]
    # Settings that name the host's libraries or its CPU would mislead the guest.
    environment = {name: value for name, value in os.environ.items() if not name.startswith(("LD_", "OPENBLAS_"))}
    environment["PYTHONPATH"] = os.pathsep.join(map(str, [PROJECT, *packages]))
    qemu = str(system / f"qemu-{cpu.machine}")
    os.execve(qemu, [qemu, "-cpu", cpu.qemu, *guest, *given.arguments], environment)


if __name__ == "__main__":
    main()
