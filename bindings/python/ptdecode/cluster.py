"""Sums the counts, or the calls and stacks, of many recordings on a Dask cluster.

    result = ptdecode.cluster.count(distributed.Client(address), paths, symfs="/fleet/sysroot")
    result.counts.export("bolt", "server", "server.preagg")

Every worker needs this package, and must see the recordings and binaries under the same paths.
"""
import os
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeVar

from . import _trace
from ._core import Error
from ._counts import Counts, merge
from ._stack_profile import StackProfile
from ._values import Path

__all__ = ["ProfileResult", "Result", "count", "profile"]

_FAN_IN = 16
_Sum = TypeVar("_Sum", Counts, StackProfile)


@dataclass(frozen=True)
class Result:
    counts: Counts
    skipped: dict[str, str]  # why, by path
    warnings: dict[str, list[str]]  # by path, for the recordings that have any


@dataclass(frozen=True)
class ProfileResult:
    profile: StackProfile
    skipped: dict[str, str]
    warnings: dict[str, list[str]]


def count(client: Any, paths: Iterable[Path], *, jobs: int = 1, **options: Any) -> Result:
    """Sums recordings, given a `distributed.Client`. The options are those of `ptdecode.open`.

    A file that cannot be used, or that keeps killing workers, is skipped. A recording counts once, whatever its names
    and however often Dask runs its task.
    """
    return Result(*_sum(client, paths, partial(_count_file, options={**options, "jobs": jobs}), merge))


def profile(client: Any, paths: Iterable[Path], *, inline: bool = False, jobs: int = 1,
            **options: Any) -> ProfileResult:
    """As `count`, for calls and stacks. Raises Error if only some of the traces have timestamps."""
    measure = partial(_profile_file, options={**options, "jobs": jobs}, inline=inline)
    return ProfileResult(*_sum(client, paths, measure, StackProfile.merge))


def _sum(client: Any, paths: Iterable[Path], measure: Callable[[str], tuple[_Sum, list[str]]],
         add: Callable[[Iterable[_Sum]], _Sum]) -> tuple[_Sum, dict[str, str], dict[str, list[str]]]:
    from distributed import KilledWorker

    names = sorted({os.fspath(path) for path in _trace.listed(paths)})
    # Not pure: a path may hold another recording next time.
    parts = client.map(measure, names, pure=False)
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
        sums = [client.submit(_add, add, sums[at:at + _FAN_IN]) for at in range(0, len(sums), _FAN_IN)]
    total: _Sum = sums[0].result()[0] if sums else add([])
    if set(total.recordings) != {recording for recordings in chosen for recording in recordings}:
        raise Error("a recording changed while the cluster was counting it")
    return total, skipped, warnings


def _count_file(path: str, options: dict[str, Any]) -> tuple[Counts, list[str]]:
    trace = _trace.open(path, **options)
    return trace.counts(), trace.warnings


def _profile_file(path: str, options: dict[str, Any], inline: bool) -> tuple[StackProfile, list[str]]:
    trace = _trace.open(path, **options)
    return trace.stack_profile(inline=inline), trace.warnings


def _summarize(part: tuple[_Sum, list[str]]) -> tuple[list[str], list[str]]:
    return part[0].recordings, part[1]


def _add(add: Callable[[Iterable[_Sum]], _Sum], parts: list[tuple[_Sum, list[str]]]) -> tuple[_Sum, list[str]]:
    return add(total for total, _ in parts), []
