"""Counts many recordings on a Dask cluster.

    result = ptdecode.cluster.count(distributed.Client(address), paths, symfs="/fleet/sysroot")
    result.counts.export("bolt", "server", "server.preagg")

Every worker needs this package, and must see the recordings and binaries under the same paths.
"""
import os
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from . import _trace
from ._core import Error
from ._counts import Counts, merge
from ._values import Path

__all__ = ["Result", "count"]

_FAN_IN = 16


@dataclass(frozen=True)
class Result:
    counts: Counts
    skipped: dict[str, str]  # why, by path
    warnings: dict[str, list[str]]  # by path, for the recordings that have any


def count(client: Any, paths: Iterable[Path], *, jobs: int = 1, **options: Any) -> Result:
    """Sums recordings, given a `distributed.Client`. The options are those of `ptdecode.open`.

    A file that cannot be used, or that keeps killing workers, is skipped. A recording counts once, whatever its names
    and however often Dask runs its task.
    """
    from distributed import KilledWorker

    names = sorted({os.fspath(path) for path in _trace.listed(paths)})
    # Not pure: a path may hold another recording next time.
    parts = client.map(_count_file, names, options={**options, "jobs": jobs}, pure=False)
    skipped, warnings = {}, {}
    chosen: dict[tuple[str, ...], Any] = {}
    for name, part, summary in zip(names, parts, client.map(_summarize, parts)):
        try:
            recordings, lines = summary.result()
        except Error as error:
            skipped[name] = str(error)
        except KilledWorker:
            skipped[name] = "workers kept dying while it was decoded"
        else:
            # A sum cannot be taken apart, so copies must be dropped before any is made.
            chosen.setdefault(tuple(recordings), part)
            if lines:
                warnings[name] = lines

    sums = list(chosen.values())
    while len(sums) > 1:
        sums = [client.submit(_add, sums[at:at + _FAN_IN]) for at in range(0, len(sums), _FAN_IN)]
    counts = sums[0].result()[0] if sums else Counts()
    if set(counts.recordings) != {recording for recordings in chosen for recording in recordings}:
        raise Error("a recording changed while the cluster was counting it")
    return Result(counts, skipped, warnings)


_Part = tuple[Counts, list[str]]


def _count_file(path: str, options: dict[str, Any]) -> _Part:
    trace = _trace.open(path, **options)
    return trace.counts(), trace.warnings


def _summarize(part: _Part) -> tuple[list[str], list[str]]:
    return part[0].recordings, part[1]


def _add(parts: list[_Part]) -> _Part:
    return merge(counts for counts, _ in parts), []
