"""A dict that cannot grow without end."""

from collections import OrderedDict


class Recent[V](OrderedDict[bytes, V]):
    """Forgets the entry that was set longest ago."""

    def __init__(self, size: int) -> None:
        super().__init__()
        self._size = size

    def __setitem__(self, key: bytes, value: V) -> None:
        super().__setitem__(key, value)
        self.move_to_end(key)
        if len(self) > self._size:
            self.popitem(last=False)
