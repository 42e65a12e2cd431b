"""What `${...}` stands for in a configuration, so that neither a secret nor a machine's paths need stand in it."""

import os
import re
from dataclasses import dataclass
from pathlib import Path

from edgecall.runtime.errors import Error

_VARIABLE = re.compile(r"\$\{(?:(?P<kind>env|input):(?!-))?(?P<name>[^{}:]*+)(?::-(?P<default>[^{}]*+))?\}")


@dataclass(frozen=True)
class Variables:
    workspace: Path

    def expand(self, text: str, *, bare: bool = True) -> str:
        """Without `bare`, a plain `${NAME}` stays for the program, as a shell or a proxy expects in its arguments."""
        return _VARIABLE.sub(lambda found: self._value(found, bare), text)

    def path(self, text: str, *, bare: bool = True) -> str:
        """The same, with `~/` for the home folder."""
        return self.expand(re.sub(r"^~(?=/)", "${userHome}", text), bare=bare)

    def _value(self, found: re.Match[str], bare: bool) -> str:
        match found["kind"], name := found["name"]:
            case "input", _:
                raise Error(f"only an editor can ask for {found[0]}. Set a variable, and write ${{env:NAME}}.")
            case None, "workspaceFolder":
                return str(self.workspace)
            case None, "workspaceFolderBasename":
                return self.workspace.name
            case None, "userHome":
                return str(Path.home())
            case None, "pathSeparator" | "/":
                return os.sep
            case None, _ if not bare:
                return found[0]
        if (value := os.environ.get(name, found["default"])) is None:
            raise Error(f"it needs the environment variable {name!r}. Set it.")
        return str(value)
