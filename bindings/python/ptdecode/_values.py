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


class OperationKind(enum.IntEnum):
    OTHER = 0
    LOAD = 1
    STORE = 2
    BRANCH = 3


class Source(enum.IntEnum):
    """Where a load was served. More may be added."""
    UNKNOWN = 0
    L1 = 1
    L2 = 2
    L3 = 3
    PEER_CORE = 4
    LOCAL_CLUSTER = 5
    PEER_CLUSTER = 6
    DRAM = 7
    REMOTE = 8
    DEVICE = 9
    MISSED = 10  # past the last cache that the record tells of


class OperationEvent(enum.IntFlag):
    """A record can have other bits, whose meaning depends on the cpu."""
    EXCEPTION = 1 << 0
    RETIRED = 1 << 1
    L1D_ACCESS = 1 << 2
    L1D_MISS = 1 << 3
    TLB_ACCESS = 1 << 4
    TLB_MISS = 1 << 5
    NOT_TAKEN = 1 << 6
    MISPREDICTED = 1 << 7
    LLC_ACCESS = 1 << 8
    LLC_MISS = 1 << 9
    REMOTE_ACCESS = 1 << 10
    MISALIGNED = 1 << 11
    TRANSACTIONAL = 1 << 16
    PARTIAL_PREDICATE = 1 << 17
    EMPTY_PREDICATE = 1 << 18
    L2D_ACCESS = 1 << 19
    L2D_MISS = 1 << 20
    MODIFIED = 1 << 21
    RECENTLY_FETCHED = 1 << 22
    SNOOPED = 1 << 23
    STREAMING_SVE = 1 << 24
    SMCU = 1 << 25


class Operation(NamedTuple):
    """A record of Arm SPE. Read its members by name: more may be added. What the record lacks is 0."""
    pc: int
    target: int  # of a branch
    previous_target: int  # of the last branch that was taken before it
    data_address: int
    physical_address: int
    events: int  # OperationEvent bits
    timestamp: int  # the counter's own value
    context: int  # CONTEXTIDR
    source_code: int  # the cpu's own number for `source`
    total_latency: int  # these three are in cycles
    issue_latency: int
    translation_latency: int
    parts: int  # which members the record has, by the bits in ptdecode/operation.h
    kind: int  # an OperationKind
    subclass: int
    source: int  # a Source
    exception_level: int
    tag: int  # the top byte of the data address
    non_secure: bool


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
    operation: Operation | None = None  # of a sample from Arm SPE
    machine_pid: int = 0  # in a guest (virtual machine), the pid of its hypervisor
    vcpu: int = -1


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
