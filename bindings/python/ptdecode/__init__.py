"""Decodes the hardware traces in perf.data: Intel PT, Intel BTS, Arm CoreSight and Arm SPE.

    trace = ptdecode.open("perf.data", symfs="sysroot")
    for sample in trace.samples(itrace="b"):
        print(trace.locate(sample.space, sample.ip).symbol)

Whatever cannot be read or done raises `Error` or a subclass. Decoding runs without the GIL, and Ctrl-C ends it.
"""
from ._core import BadInput, BadOption, CannotAnswer, Error, LimitExceeded, Unsupported
from ._core import version as __version__
from ._counts import Counts, merge
from ._raw import Block, GapCause, RawDecoder, RawEdge, RawEtm, RawGap, RawMapping, RawOutcome, RawPt, Run
from ._stack_profile import StackProfile
from ._trace import Trace, open
from ._values import CallEvent, CallFlag, Filter, Flag, Kind, Location, Sample, SourceLine, Table, Trouble, TroubleKind
from ._values import Operation, OperationEvent, OperationKind, Source

__all__ = ["BadInput", "BadOption", "CallEvent", "CallFlag", "CannotAnswer", "Counts", "Error", "Filter", "Flag",
           "Kind", "LimitExceeded", "Location", "Sample", "SourceLine", "StackProfile", "Table", "Trace", "Trouble",
           "TroubleKind", "Unsupported", "__version__", "merge", "open"]
__all__ += ["Operation", "OperationEvent", "OperationKind", "Source"]
__all__ += ["Block", "GapCause", "RawDecoder", "RawEdge", "RawEtm", "RawGap", "RawMapping", "RawOutcome", "RawPt",
            "Run"]
