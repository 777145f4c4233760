import os
from collections.abc import Iterable
from typing import Literal

from . import _core
from ._values import Path, Table

BRANCH_KINDS = ("conditional", "jump", "call", "return")
OUTSIDE = 2**64 - 1


class Counts:
    """Exact counts of the code that a set of recordings ran, by build id. Immutable; it can be pickled.

    Addresses are those of each binary's own headers.
    """

    def __init__(self) -> None:
        """The counts of no recording."""
        self._core = _core.Counts()

    @classmethod
    def _of(cls, core: _core.Counts) -> "Counts":
        counts = cls()
        counts._core = core
        return counts

    @classmethod
    def load(cls, path: Path) -> "Counts":
        """Reads what `save`, `export --format counts` or `merge` wrote."""
        return cls._of(_core.Counts.load(os.fsencode(path)))

    def save(self, path: Path) -> None:
        """Equal counts give equal bytes. If it fails, a file at `path` stays as it was."""
        self._core.write("counts", b"", os.fsencode(path))

    def export(self, format: Literal["bolt", "llvm", "autofdo"], binary: Path, path: Path) -> None:
        """Writes a compiler's profile of one ELF file, as the command's `export` does."""
        self._core.write(format, os.fsencode(binary), os.fsencode(path))

    @property
    def recordings(self) -> list[str]:
        """The hash of each recording's contents, sorted."""
        return self._core.recordings()

    def ranges(self) -> Table:
        """The instructions from `first` to `last`, both included, ran `count` times with no taken branch between."""
        return [{"binary": paths[0], "build_id": build_id, "first": first, "last": last, "thumb": thumb, "count": count}
                for build_id, paths, ranges, _ in self._core.binaries() for first, last, thumb, count in ranges]

    def branches(self) -> Table:
        """Taken branches. An end in another binary is -1."""
        return [{"binary": paths[0], "build_id": build_id, "from": -1 if source == OUTSIDE else source,
                 "to": -1 if target == OUTSIDE else target, "kind": BRANCH_KINDS[kind], "count": count}
                for build_id, paths, _, branches in self._core.binaries() for source, target, kind, count in branches]

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Counts) and self._core.to_bytes() == other._core.to_bytes()

    def __getstate__(self) -> bytes:
        return self._core.to_bytes()

    def __setstate__(self, state: bytes) -> None:
        self._core = _core.Counts.from_bytes(state)


def merge(parts: Iterable[Counts]) -> Counts:
    """The sum, with each recording once. Raises Error if two parts share some recordings and each has others too."""
    total = _core.Counts()
    for part in parts:
        total.merge(part._core)
    return Counts._of(total)
