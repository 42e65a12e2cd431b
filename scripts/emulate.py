"""Runs Python on an emulated CPU, with this checkout and the real wheels of its dependencies.

    python scripts/emulate.py cortex-a72 -m edgecall run BUNDLE "Set a timer" --tools tools.py
    python scripts/emulate.py --with onnxruntime==1.27.0 --with 'tokenizers==0.23.*' i8mm script.py

It needs x86-64 Debian 12 for qemu, and micromamba for conda-forge's aarch64 Python, but not root. What it fetches is
unpacked under build/emulation, or EDGECALL_EMULATION_DIR; delete that folder to get newer wheels.
Emulation checks results. Its timings mean nothing.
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
PYTHON = (PROJECT / ".python-version").read_text().strip()
GLIBC = 34  # 2.34, the newest that conda-forge packages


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
        compileall.compile_dir(
            folder, quiet=2, rx=re.compile(r"/(tests?|f2py|tools|transformers|quantization|idlelib|pip|tkinter)/")
        )


def unpack_qemu(folder: Path) -> None:
    """Debian's static build. apt keeps its lists apart from the system's."""
    state = folder.parent / "apt"
    (state / "lists/partial").mkdir(parents=True)
    apt = ["apt-get", "-qq", f"-oDir::State::lists={state}/lists", f"-oDir::Cache={state}", "-oAPT::Sandbox::User=root"]
    run(*apt, "update")
    run(*apt, "download", "qemu-user-static", cwd=state)
    run("dpkg-deb", "--extract", *state.glob("qemu-user*.deb"), state)
    for machine in {cpu.machine for cpu in CPUS.values()}:
        (state / "usr/bin" / f"qemu-{machine}-static").rename(folder / machine)


def install_python(prefix: Path) -> None:
    """conda-forge's aarch64 Python, with the C and C++ libraries that wheels expect of a system."""
    prefix.rmdir()  # micromamba insists on making it
    options = ["--yes", "--quiet", "--no-pyc", "--platform=linux-aarch64", "--override-channels", "-c", "conda-forge"]
    packages = [f"python={PYTHON}", "libstdcxx", f"sysroot_linux-aarch64=2.{GLIBC}"]
    run("micromamba", "create", "--prefix", prefix, *options, *packages)
    precompile(prefix / f"lib/python{PYTHON}")


def wheels(machine: str, extras: list[str]) -> Path:
    needs = tomllib.loads((PROJECT / "pyproject.toml").read_text())["project"]["dependencies"] + sorted(extras)

    def install(folder: Path) -> None:
        platforms = [f"--platform=manylinux_2_{glibc}_{machine}" for glibc in range(17, GLIBC + 1)]
        options = ["--quiet", "--no-compile", "--only-binary=:all:", f"--python-version={PYTHON}", *platforms]
        run(sys.executable, "-m", "pip", "install", f"--target={folder}", *options, *needs)
        precompile(folder)

    return made(f"wheels-{PYTHON}-{machine}-{hashlib.sha256(repr(needs).encode()).hexdigest()[:12]}", install)


def guest_root(name: str, prefix: Path) -> Path:
    """The files that qemu shows in place of the host's. onnxruntime crashes on an x86 /proc/cpuinfo."""

    def fill(root: Path) -> None:
        for folder in ("lib", "lib64", "usr"):
            (root / folder).symlink_to(Path("..", prefix.name, "aarch64-conda-linux-gnu/sysroot", folder))
        core = f"CPU implementer: 0x41\nCPU architecture: 8\nCPU variant: 0x0\nCPU part: {CPUS[name].part:#x}\n"
        (root / "proc").mkdir()
        cores = (f"processor: {index}\n{core}CPU revision: 0\n\n" for index in range(os.sysconf("SC_NPROCESSORS_CONF")))
        (root / "proc/cpuinfo").write_text("".join(cores))

    return made(f"root-{PYTHON}-{name}", fill)


def interpreter(name: str) -> list[str]:
    """The command that starts Python on that CPU."""
    cpu = CPUS[name]
    qemu = [str(made("qemu", unpack_qemu) / cpu.machine), "-cpu", cpu.qemu]
    if cpu.machine == "x86_64":
        return [*qemu, sys.executable]
    prefix = made(f"python-{PYTHON}", install_python)
    libraries = ["-L", str(guest_root(name, prefix)), "-E", f"LD_LIBRARY_PATH={prefix}/lib"]
    return [*qemu, *libraries, str(prefix / f"bin/python{PYTHON}")]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--with", dest="extras", action="append", default=[], help="another requirement, or a pin")
    parser.add_argument("cpu", choices=CPUS)
    parser.add_argument("arguments", nargs=argparse.REMAINDER, help="for Python")
    given = parser.parse_args()
    machine = CPUS[given.cpu].machine
    try:
        python = interpreter(given.cpu)
        packages = [wheels(machine, given.extras)] if machine == "aarch64" or given.extras else []
    except (OSError, subprocess.CalledProcessError) as error:
        sys.exit(f"Cannot set up emulation, which needs x86-64 Debian 12, micromamba, pip and their servers: {error}")
    # Settings that name the host's libraries or its CPU would mislead the guest.
    environment = {name: value for name, value in os.environ.items() if not name.startswith(("LD_", "OPENBLAS_"))}
    environment["PYTHONPATH"] = os.pathsep.join(map(str, [PROJECT, *packages]))
    os.execve(python[0], [*python, *given.arguments], environment)


if __name__ == "__main__":
    main()
