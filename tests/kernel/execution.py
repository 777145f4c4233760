"""Reads the plugin's log of what the emulated cpu ran. It shares no code with the decoder."""
import enum
import functools
import struct
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

KERNEL_START = 1 << 63
PREFIXES = bytes([0x26, 0x2E, 0x36, 0x3E, *range(0x40, 0x50), *range(0x64, 0x68), 0xF0, 0xF2, 0xF3])
RDTSC = b"\x0f\x31"


class Kind(enum.Enum):
    """What an instruction means to Intel PT."""
    PLAIN = enum.auto()  # direct jumps too
    CONDITIONAL = enum.auto()
    CALL = enum.auto()
    INDIRECT_CALL = enum.auto()
    INDIRECT = enum.auto()  # far transfers too
    RETURN = enum.auto()


class Entry(NamedTuple):
    """As in plugin.c."""
    address: int
    host_tsc: int
    interrupted: int
    code: bytes


class Step(NamedTuple):
    """An attempt to run one instruction."""
    entry: Entry
    retired: bool  # false if it faulted, or an interrupt came between the rounds of a REP
    destination: int  # where it left the instruction pointer
    handler: int  # where an interrupt or fault then took the cpu; 0 without one


@functools.cache
def kind_of(code: bytes) -> Kind:
    first, second, *_ = code.lstrip(PREFIXES) + b"\0"
    operation = second >> 3 & 7
    if first >> 4 == 7 or 0xE0 <= first <= 0xE3 or (first == 0x0F and second >> 4 == 8):
        return Kind.CONDITIONAL
    if first == 0xE8:
        return Kind.CALL
    if first in (0xC2, 0xC3):
        return Kind.RETURN
    if first == 0xFF and operation == 2:
        return Kind.INDIRECT_CALL
    is_system_call_or_return = first == 0x0F and second in (0x05, 0x07, 0x34, 0x35)
    if (first == 0xFF and 3 <= operation <= 5) or 0xCA <= first <= 0xCF or is_system_call_or_return:
        return Kind.INDIRECT
    return Kind.PLAIN


def read_entries(path: Path) -> list[Entry]:
    return [Entry(address, tsc, interrupted, code[:size])
            for address, tsc, interrupted, size, code in struct.iter_unpack("<QQQB15s", path.read_bytes())]


def steps_of(entries: list[Entry]) -> Iterator[Step]:
    """The last entry only tells where the one before it led."""
    for entry, following in zip(entries, entries[1:]):
        if following.interrupted:
            yield Step(entry, following.interrupted != entry.address, following.interrupted, following.address)
        elif following.address != entry.address or kind_of(entry.code) not in (Kind.PLAIN, Kind.CALL):
            yield Step(entry, True, following.address, 0)
        # Otherwise QEMU runs it again: another round of a REP, or a store into a page that holds code.


def clock_offset(entries: list[Entry], readings: bytes) -> int:
    """The guest's TSC minus the host's. `readings` are the results of the first RDTSCs in user space.

    Each was logged just before it ran. The host may have stalled in between, so the smallest difference is the best.
    """
    logged = (entry.host_tsc for entry in entries if entry.code == RDTSC and entry.address < KERNEL_START)
    return min(int(guest) - host for (guest,), host in zip(struct.iter_unpack("<Q", readings), logged))
