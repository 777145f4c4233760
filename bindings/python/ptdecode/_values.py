"""The plain values that the package takes and returns."""
import enum
import os
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeAlias

Path: TypeAlias = str | os.PathLike[str]

Table: TypeAlias = list[dict[str, Any]]
"""Rows by column name, as `pandas.DataFrame` takes them. Columns may be added."""


class Kind(enum.IntEnum):
    """More may be added."""
    BRANCH = 0
    INSTRUCTION = 1
    CYCLE = 2
    TRANSACTION = 3
    PTWRITE = 4
    OTHER = 5
    RECORDED = 6
    ERROR = 7


class Flag(enum.IntFlag):
    BRANCH = 1 << 0
    CALL = 1 << 1
    RETURN = 1 << 2
    CONDITIONAL = 1 << 3
    SYSCALL_RET = 1 << 4
    ASYNC = 1 << 5
    INTERRUPT = 1 << 6
    TX_ABORT = 1 << 7
    TRACE_BEGIN = 1 << 8
    TRACE_END = 1 << 9
    IN_TX = 1 << 10
    VM_ENTRY = 1 << 11
    VM_EXIT = 1 << 12
    INTERRUPTS_OFF = 1 << 13
    INTERRUPTS_TOGGLE = 1 << 14


class TroubleKind(enum.IntEnum):
    """More may be added."""
    DAMAGE = 0  # a part of the recording is missing or broken
    UNDECODED = 1  # a part of it is of a kind that ptdecode cannot use
    LOST = 2  # the kernel dropped records other than trace
    GAP = 3  # the decoded trace has errors, overflows or lost data
    BINARY = 4  # a binary is missing or of another build
    GUESS = 5  # the answer rests on something that the recording does not tell
    NOTE = 6  # the answer is not quite what was asked for


class Trouble(NamedTuple):
    """Read its members by name: more may be added. The texts are for people, and empty if unknown."""
    kind: int  # a TroubleKind
    is_loss: bool  # some of what ran is missing from the answers
    cause: str
    remedy: str
    binary: str
    place: str


class Sample(NamedTuple):
    """Read its members by name: more may be added. Ids are -1 if unknown."""
    kind: int  # a Kind
    length: int  # of the instruction at `ip`; 0 if unknown
    flags: int  # Flag bits
    cpu: int
    pid: int
    tid: int
    time: int  # nanoseconds; 0 if the trace has none
    ip: int
    target: int  # of a branch; an error's offset in the file
    period: int
    payload: int  # a PTWRITE's operand; perf's number for an error
    space: int  # for Trace.locate and Trace.lines
    comm: str
    event: str  # an error's message
    call_chain: tuple[int, ...]  # `ip`, and then return addresses
    branch_stack: tuple[tuple[int, int, int], ...]  # from, to and perf's flags, newest first


class CallFlag(enum.IntFlag):
    """More may be added."""
    TAIL_CALL = 1 << 0  # it was entered by a jump
    INLINED = 1 << 1
    UNSEEN = 1 << 2  # on entering: it was found to be running already; on leaving: not all of the call was seen
    ABSENCE = 1 << 3  # no function, but [untraced], [off cpu] or [lost trace]


class CallEvent(NamedTuple):
    """A function is entered or left. Read its members by name: more may be added. Ids are -1 if unknown."""
    enters: bool
    flags: int  # CallFlag bits
    cpu: int
    pid: int
    tid: int
    stack: int  # tells threads and their coroutines apart; the events of one stack nest
    depth: int  # from 1, as far as the stack is known
    time: int  # nanoseconds or, if the trace has no timestamps, the thread's instructions
    instructions: int  # of the thread so far
    function: str
    binary: str


class Location(NamedTuple):
    """The names are empty if unknown."""
    binary: str
    link_address: int
    symbol: str
    symbol_offset: int


class SourceLine(NamedTuple):
    file: str
    line: int
    function: str


@dataclass(frozen=True, kw_only=True)
class Filter:
    """What is in every list that is not empty passes. Times are pairs of nanoseconds, with both ends included."""
    times: Sequence[tuple[int, int]] = ()
    cpus: Sequence[int] = ()
    pids: Sequence[int] = ()
    tids: Sequence[int] = ()
    comms: Sequence[str] = ()
    dsos: Sequence[str] = ()
    symbols: Sequence[str] = ()
