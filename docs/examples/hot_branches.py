"""usage: hot_branches.py FILE SYMFS. Prints the ten branches that were taken most often."""
import sys
from collections import Counter

import numpy

import ptdecode

trace = ptdecode.open(sys.argv[1], symfs=sys.argv[2])
taken: Counter[tuple[int, ...]] = Counter()
for batch in trace.batches(itrace="b", columns=["space", "ip", "target"]):
    rows, counts = numpy.unique(numpy.stack(list(batch.values()), axis=1), axis=0, return_counts=True)
    taken.update(dict(zip(map(tuple, rows.tolist()), counts.tolist())))
for (space, source, target), count in taken.most_common(10):
    print(f"{count:10} {trace.locate(space, source).symbol!r} -> {trace.locate(space, target).symbol!r}")
