"""Every state in which `kill -9` could leave a folder, from one run."""

import shutil
import sys
from contextlib import contextmanager

_CHANGES = {"open", "write", "tofile", "sendfile", "close", "mkdir", "rename", "replace", "unlink", "rmdir", "fsync"}


def contents(folder):
    """The bytes of each file, and False for each folder."""
    return {path.relative_to(folder): path.is_file() and path.read_bytes() for path in folder.rglob("*")}


@contextmanager
def recorded(folder):
    """A list that gains the folder's contents whenever a call into the system has changed them."""
    states = [contents(folder)]

    def look(frame, event, called):
        if event == "c_return" and called.__name__ in _CHANGES and (state := contents(folder)) != states[-1]:
            states.append(state)

    sys.setprofile(look)
    try:
        yield states
    finally:
        sys.setprofile(None)


def restore(folder, state):
    shutil.rmtree(folder)
    folder.mkdir()
    for name, content in sorted(state.items()):
        (folder / name).mkdir() if content is False else (folder / name).write_bytes(content)
