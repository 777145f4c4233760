import json
import os
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, Any, TypeVar

from . import _core
from ._counts import Counts
from ._stack_profile import StackProfile, Weight, by_time, call_rows, stack_rows
from ._values import CallEvent, Filter, Location, Operation, Path, Sample, SourceLine, Table, Trouble

if TYPE_CHECKING:
    from numpy.typing import NDArray

T = TypeVar("T")

COLUMNS = {"kind": "u1", "length": "u1", "flags": "u2", "cpu": "i4", "pid": "i4", "tid": "i4", "time": "u8", "ip": "u8",
           "target": "u8", "period": "u8", "payload": "u8", "space": "u8"}
OPERATION_COLUMNS = {f"operation.{name}": kind for name, kind in zip(
    Operation._fields, ["u8"] * 7 + ["u4"] * 2 + ["u2"] * 4 + ["u1"] * 5 + ["?"], strict=True)}
OPERATION_FIELD = Sample._fields.index("operation")
GUEST_COLUMNS = {"machine_pid": "i4", "vcpu": "i4"}
CALL_COLUMNS = {"serial": "u8", "parent_serial": "u8", "function": "u4", "number": "u8", "pid": "i4", "tid": "i4",
                "cpu": "i4", "start": "u8", "duration": "u8", "self": "u8", "off_cpu": "u8", "untraced": "u8",
                "lost": "u8", "instructions": "u8", "whole": "?", "inlined": "?"}


def listed(values: Iterable[T]) -> list[T]:
    """One name where several are wanted must not turn into its letters."""
    if isinstance(values, (str, bytes, os.PathLike)):
        raise TypeError(f"expected a list, not {values!r}")
    return list(values)


def encoded(names: Iterable[Path]) -> list[bytes]:
    return [os.fsencode(name) for name in listed(names)]


def sample_of(row: tuple[Any, ...]) -> Sample:
    operation = row[OPERATION_FIELD]
    sample = Sample._make(row)
    return sample if operation is None else sample._replace(operation=Operation._make(operation))


class Trace:
    """An open recording; see `open`. Any number of threads may use it at once, each with iterators of its own."""

    def __init__(self, core: _core.Trace, jobs: int) -> None:
        self._open: _core.Trace | None = core
        self._jobs = jobs

    def close(self) -> None:
        """Lets go of the recording, as the end of a `with` block does. Iterators that exist go on working."""
        self._open = None

    def __enter__(self) -> "Trace":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @property
    def warnings(self) -> list[str]:
        """What was skipped or missing so far: ask after decoding."""
        return self._native.warnings()

    @property
    def troubles(self) -> list[Trouble]:
        """The same as values."""
        return [Trouble._make(row) for row in self._native.troubles()]

    def samples(self, itrace: str | None = None, *, only: Filter = Filter()) -> Iterator[Sample]:
        """The samples and errors that `script --itrace=...` prints, in order."""
        reader = _core.SampleReader(self._native, self._choice(only), itrace)
        return (sample_of(row) for rows in iter(reader.rows, []) for row in rows)

    def batches(self, itrace: str | None = None, *, only: Filter = Filter(), columns: Iterable[str] | None = None,
                size: int = 1 << 14) -> Iterator[dict[str, "NDArray[Any]"]]:
        """The same as NumPy arrays of up to `size` rows, by the names of Sample's integers. They are yours to keep.

        `columns` can also name "machine_pid", "vcpu" and members of Operation, as in "operation.total_latency".
        """
        import numpy

        names = list(COLUMNS) if columns is None else listed(columns)
        kinds = COLUMNS | OPERATION_COLUMNS | GUEST_COLUMNS
        if not names or not set(names) <= set(kinds):
            raise ValueError(f"columns must be some of {', '.join(kinds)}")
        if size < 1:
            raise ValueError("size must be at least 1")
        reader = _core.SampleReader(self._native, self._choice(only), itrace)

        def generate() -> Iterator[dict[str, "NDArray[Any]"]]:
            while count := reader.fill(arrays := {name: numpy.empty(size, kinds[name]) for name in names}, size):
                yield {name: array[:count] for name, array in arrays.items()}
        return generate()

    def locate(self, space: int, address: int) -> Location:
        return Location(*self._native.locate(space, address))

    def lines(self, space: int, address: int) -> list[SourceLine]:
        """The innermost inlined function first; empty without debug information."""
        return [SourceLine(*line) for line in self._native.lines(space, address)]

    def report(self, itrace: str | None = None, *, sort: Iterable[str] = (), only: Filter = Filter(),
               operations: bool = False) -> Table:
        """The rows of `report --format json`, each with its `event`."""
        events = json.loads(self._native.report(self._choice(only), itrace, listed(sort), operations))["events"]
        return [{"event": event["event"], **row} for event in events for row in event["rows"]]

    def calls(self, *, only: Filter = Filter(), inline: bool = False) -> Table:
        """The functions of `calls --format json`, each with the `unit` of its durations."""
        return call_rows(self._native.calls(self._choice(only), inline))

    def call_events(self, *, only: Filter = Filter(), inline: bool = False) -> Iterator[CallEvent]:
        """An event each time that a function is entered or left; with `inline`, an inlined one too."""
        reader = _core.CallEventReader(self._native, self._choice(only), inline)
        return (CallEvent._make(row) for rows in iter(reader.rows, []) for row in rows)

    def call_columns(self, *, only: Filter = Filter(), inline: bool = False) -> dict[str, "NDArray[Any]"]:
        """Every call, as NumPy arrays with the columns of `export --format sqlite`. Row N has the serial N + 1."""
        import numpy

        raw, functions, binaries = self._native.call_columns(self._choice(only), inline)
        order = numpy.argsort(numpy.frombuffer(raw["serial"], "u8"), kind="stable")
        columns = {name: numpy.frombuffer(raw.pop(name), kind)[order] for name, kind in CALL_COLUMNS.items()}
        columns["binary"] = numpy.array(binaries, object)[columns["function"]]
        columns["function"] = numpy.array(functions, object)[columns["function"]]
        return columns

    def stacks(self, weight: Weight = "instructions", *, only: Filter = Filter(), inline: bool = False) -> Table:
        """The lines of `export --format folded`, as the columns `stack` and `weight`."""
        return stack_rows(self._native.folded(self._choice(only), by_time(weight), inline))

    def stack_profile(self, *, only: Filter = Filter(), inline: bool = False) -> StackProfile:
        """Both of those as one value, which can be saved and merged."""
        return StackProfile._of(_core.StackProfile.of(self._native, self._choice(only), inline))

    def counts(self, *, only: Filter = Filter()) -> Counts:
        """How often each range of code ran and each branch was taken."""
        return Counts._of(_core.Counts.of(self._native, self._choice(only)))

    def check(self, *, verify: bool = False) -> dict[str, Any]:
        """What `check --json` prints."""
        return dict(json.loads(self._native.check(self._jobs, verify)))

    @property
    def _native(self) -> _core.Trace:
        if self._open is None:
            raise ValueError("the trace is closed")
        return self._open

    def _choice(self, only: Filter) -> _core.Choice:
        return _core.Choice(self._jobs, list(only.cpus), sorted(only.times), list(only.pids), list(only.tids),
                            encoded(only.comms), encoded(only.dsos), encoded(only.symbols))


def open(path: Path = "perf.data", *, symfs: Path | None = None, binaries: Iterable[Path] = (),
         build_id_cache: Path | None = None, vmlinux: Path | None = None, kallsyms: Path | None = None,
         guest_kallsyms: Path | None = None, guest_vmlinux: Path | None = None, guest_mount: Path | None = None,
         guest_code: bool = False, jobs: int = 0) -> Trace:
    """Opens a recording or a bundle. The options are the command's; `jobs` 0 uses every cpu that the process may."""
    if jobs < 0:
        raise ValueError("jobs must not be negative")
    root, cache, kernel, symbols = encoded(each or "" for each in (symfs, build_id_cache, vmlinux, kallsyms))
    guest_symbols, guest_kernel, mount = encoded(each or "" for each in (guest_kallsyms, guest_vmlinux, guest_mount))
    guests = (guest_symbols, guest_kernel, mount, guest_code)
    return Trace(_core.Trace(os.fsencode(path), root, encoded(binaries), cache, kernel, symbols, guests), jobs)
