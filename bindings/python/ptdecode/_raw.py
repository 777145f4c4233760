"""Decoding many buffers of trace that has no perf.data. ptdecode/raw.h and raw_decoder.h have the details."""
import enum
import os
from collections.abc import Callable, Iterable
from dataclasses import astuple, dataclass
from typing import Any, Literal, NamedTuple, TypeAlias

from . import _core
from ._values import Path

Buffer: TypeAlias = Any
"""Anything contiguous with the buffer protocol: bytes, bytearray, memoryview, mmap, a NumPy array."""

PROTOCOLS = {"etmv3": 1, "ptm": 1, "etmv4": 2, "ete": 3}


@dataclass(frozen=True, kw_only=True)
class RawPt:
    """Intel PT. The processor matters only for its errata, and the rest only for the times of runs."""
    family: int = 0
    model: int = 0
    tsc_hz: int = 0
    mtc_period: int = 0
    tsc_numerator: int = 0
    tsc_denominator: int = 0
    cycle_accurate: bool = False


@dataclass(frozen=True, kw_only=True)
class RawEtm:
    """One CoreSight trace unit, by its registers."""
    protocol: Literal["etmv3", "ptm", "etmv4", "ete"] = "etmv4"
    config: int  # TRCCONFIGR or ETMCR
    idr0: int  # TRCIDR0 or ETMIDR
    idr1: int  # TRCIDR1 or ETMCCER
    idr2: int = 0
    idr8: int = 0
    devarch: int = 0
    trace_id: int = 0  # if not 0, buffers hold a formatter's frames


class RawMapping(NamedTuple):
    """`size` bytes of an ELF file, from `offset` on, were at `address`."""
    path: Path
    address: int
    size: int
    offset: int = 0


class GapCause(enum.IntEnum):
    """More may be added."""
    NO_CODE = 0
    MISMATCH = 1
    BAD_PACKET = 2
    OVERFLOW = 3
    NO_SYNC = 4


class RawGap(NamedTuple):
    cause: int  # a GapCause
    address: int  # 0 if unknown
    offset: int  # in the buffer


class RawOutcome(NamedTuple):
    instructions: int
    gaps: list[RawGap]  # empty if the answer is whole


class RawEdge(NamedTuple):
    source: int  # the branch instruction
    target: int  # where execution went on; 0 if the trace does not tell
    times: int


class Block(NamedTuple):
    address: int
    starts: int  # bit n is set if an instruction starts at address + n
    size: int
    instructions: int
    flags: int  # the Flag bits of the last instruction
    taken: bool


class Run(NamedTuple):
    """Blocks that ran one after another. Read its members by name: more may be added."""
    time: int  # nanoseconds; 0 if the trace has none
    after_gap: bool
    instructions: int
    target: int  # where the last block branched to; 0 if it did not, or the trace does not tell
    blocks: list[Block]


def outcome_of(row: tuple[int, list[tuple[int, int, int]]]) -> RawOutcome:
    return RawOutcome(row[0], [RawGap._make(gap) for gap in row[1]])


class RawDecoder:
    """Keeps the code and the paths that it has met, so that later buffers decode faster. It takes one call at a time.

    `read_memory(address, size)` gives the code that is in none of the `mappings`: up to `size` bytes, or none.
    """

    def __init__(self, source: RawPt | RawEtm = RawPt(), *, mappings: Iterable[RawMapping] = (),
                 read_memory: Callable[[int, int], Buffer] | None = None) -> None:
        settings = list(astuple(source))
        if isinstance(source, RawEtm) and source.protocol not in PROTOCOLS:
            raise ValueError(f"the protocol must be one of {', '.join(PROTOCOLS)}")
        protocol = PROTOCOLS[settings.pop(0)] if isinstance(source, RawEtm) else 0
        files = [(os.fsencode(os.path.abspath(each.path)), each.address, each.size, each.offset) for each in mappings]
        self._read_memory = read_memory  # the core only borrows it
        self._core = _core.RawDecoder(protocol, settings, files, read_memory)

    def flow(self, trace: Buffer, visit: Callable[[Run], object]) -> RawOutcome:
        """Passes every run of blocks to `visit`, in order."""
        def take(time: int, after_gap: bool, instructions: int, target: int, blocks: list[tuple[Any, ...]]) -> None:
            visit(Run(time, after_gap, instructions, target, [Block._make(block) for block in blocks]))
        return outcome_of(self._core.flow(trace, take))

    def edges(self, trace: Buffer) -> tuple[list[RawEdge], RawOutcome]:
        """How often each branch went to each address, in order of those two."""
        rows, outcome = self._core.edges(trace)
        return [RawEdge._make(row) for row in rows], outcome_of(outcome)

    def bitmap(self, trace: Buffer, bitmap: Buffer) -> RawOutcome:
        """Adds each edge's count to a byte of `bitmap`, which stops at 255. The bitmap is not cleared first."""
        return outcome_of(self._core.bitmap(trace, bitmap))

    def invalidate(self, address: int, size: int) -> None:
        """The code at these addresses has changed, appeared or gone."""
        self._core.invalidate(address, size)

    def __reduce__(self) -> str:
        raise TypeError("a RawDecoder cannot be copied or pickled")
