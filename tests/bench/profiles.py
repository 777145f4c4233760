"""How many instructions of one binary a profile stands for, so that an exact and a sampled one can be compared."""
import os
import subprocess
from collections.abc import Callable
from typing import IO

# objdump's listing is large, and the benchmark's own memory counts as that of the commands that it starts.
COUNT_IN_RANGES = r"""
    NR == FNR { if (sub(/:$/, "", $1)) number[$1] = NR; next }
    $1 != "B" && $2 in number && $3 in number { total += (number[$3] - number[$2] + 1) * $4 }
    END { printf "%.0f", total }
"""


def instructions_in_ranges(binary: str) -> Callable[[IO[bytes]], int]:
    """Reads BOLT's pre-aggregated text."""
    def count(output: IO[bytes]) -> int:
        script = 'awk "$1" <(objdump -d -z --no-show-raw-insn "$0") -'
        return int(subprocess.check_output(["bash", "-c", script, binary, COUNT_IN_RANGES], stdin=output))
    return count


def instructions_sampled(binary: str, period: int) -> Callable[[IO[bytes]], int]:
    """Reads a perf.data in the pipe layout."""
    def count(output: IO[bytes]) -> int:
        script = 'perf script -i - -F ip,dso | grep -cF "($0)"'
        return period * int(subprocess.check_output(["bash", "-c", script, os.path.realpath(binary)], stdin=output))
    return count
