import json
import os
from collections.abc import Iterable
from typing import Literal

from . import _core
from ._values import Path, Table

Weight = Literal["instructions", "time"]


def by_time(weight: Weight) -> bool:
    if weight not in ("instructions", "time"):
        raise ValueError("weight must be 'instructions' or 'time'")
    return weight == "time"


def call_rows(text: bytes) -> Table:
    profile = json.loads(text)
    return [{**row, "unit": profile["unit"]} for row in profile["functions"]]


def stack_rows(folded: bytes) -> Table:
    return [{"stack": os.fsdecode(stack), "weight": int(value)}
            for stack, _, value in (line.rpartition(b" ") for line in folded.splitlines())]


class StackProfile:
    """The calls and stacks of a set of recordings, by build id. Immutable; it can be pickled."""

    def __init__(self) -> None:
        """The profile of no recording."""
        self._core = _core.StackProfile()

    @classmethod
    def _of(cls, core: _core.StackProfile) -> "StackProfile":
        profile = cls()
        profile._core = core
        return profile

    @classmethod
    def load(cls, path: Path) -> "StackProfile":
        """Reads what `save`, `export --format stacks` or `merge` wrote."""
        return cls._of(_core.StackProfile.load(os.fsencode(path)))

    @classmethod
    def merge(cls, parts: Iterable["StackProfile"]) -> "StackProfile":
        """The sum, with each recording once. Raises Error if the parts do not add up, as `ptdecode merge` does."""
        total = _core.StackProfile()
        for part in parts:
            total.merge(part._core)
        return cls._of(total)

    def save(self, path: Path) -> None:
        """Equal profiles give equal bytes. If it fails, a file at `path` stays as it was."""
        self._core.write("stacks", False, os.fsencode(path))

    def export(self, format: Literal["folded", "pprof"], path: Path, weight: Weight = "instructions") -> None:
        """Writes the stacks as the command's `export` does."""
        self._core.write(format, by_time(weight), os.fsencode(path))

    @property
    def recordings(self) -> list[str]:
        """The hash of each recording's contents, sorted."""
        return self._core.recordings()

    def calls(self) -> Table:
        """As `Trace.calls`."""
        return call_rows(self._core.text("calls", False))

    def stacks(self, weight: Weight = "instructions") -> Table:
        """As `Trace.stacks`."""
        return stack_rows(self._core.text("folded", by_time(weight)))

    def __eq__(self, other: object) -> bool:
        return isinstance(other, StackProfile) and self.__getstate__() == other.__getstate__()

    def __getstate__(self) -> bytes:
        return self._core.text("stacks", False)

    def __setstate__(self, state: bytes) -> None:
        self._core = _core.StackProfile.from_bytes(state)
