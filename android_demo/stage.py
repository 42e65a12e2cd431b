"""Copies a bundle into the app and checks it, so that `flet build` packs it and main.py finds it."""

import argparse
import sys
from pathlib import Path

import edgecall
from assistant import bundles


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("bundle", type=Path, help="a folder from `edgecall export`, or a .zip of one")
    try:
        manifest = bundles.install(parser.parse_args().bundle.expanduser(), bundles.STAGED)
    except edgecall.Error as error:
        sys.exit(f"Error: {error}")
    print(f"Staged {bundles.summary(manifest)} in {bundles.STAGED}")


if __name__ == "__main__":
    main()
