"""Decodes the hardware traces in perf.data: Intel PT, Intel BTS and Arm CoreSight.

    trace = ptdecode.open("perf.data", symfs="sysroot")
    for sample in trace.samples(itrace="b"):
        print(trace.locate(sample.space, sample.ip).symbol)

Whatever cannot be read or done raises `Error`. Decoding runs without the GIL, and Ctrl-C ends it.
"""
from ._core import Error
from ._core import version as __version__
from ._counts import Counts, merge
from ._trace import Trace, open
from ._values import Filter, Flag, Kind, Location, Sample, SourceLine, Table

__all__ = ["Counts", "Error", "Filter", "Flag", "Kind", "Location", "Sample", "SourceLine", "Table", "Trace",
           "__version__", "merge", "open"]
