#!/usr/bin/env python3
"""Shows how time and memory grow: 10,000 threads and 100,000 mappings against a tenth of each.

Prints a Markdown table. Exits 1 unless every instruction of both recordings decodes. Build the targets ptdecode and
crowd first.
"""
import argparse
import json
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

from bench import RUNS, print_row, time_once

THREADS = (1_000, 10_000)
COMMANDS = ("check", "script --itrace=b", "report --stdio --itrace=i100i --sort tid,dso")


def make_input(build: Path, directory: Path, threads: int) -> list[str]:
    """Returns the options that name the recording."""
    instructions = int(subprocess.check_output([build / "sim/crowd", directory, str(threads)]))
    options = ["-i", str(directory / "perf.data"), "--symfs", str(directory / "symfs")]
    checked = subprocess.check_output([str(build / "ptdecode"), "check", "--json", *options])
    decoded = json.loads(checked)["instructions"]
    if decoded != instructions:
        sys.exit(f"scale.py: {decoded} of {instructions} instructions decode")
    return options


def measure(argv: list[str]) -> tuple[float, float]:
    runs = [time_once(argv) for _ in range(RUNS)]
    return statistics.median(seconds for seconds, _ in runs), max(peak for _, peak in runs)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--build", type=Path, required=True, help="the CMake build directory")
    build = parser.parse_args().build.resolve()
    with tempfile.TemporaryDirectory() as scratch:
        inputs = [make_input(build, Path(scratch, str(threads)), threads) for threads in THREADS]
        print_row(["Command", "A tenth: s", "MiB", "Whole: s", "MiB", "Time ratio", "Memory ratio"])
        print_row(["---", *["--:"] * 6])
        for command in COMMANDS:
            small, large = (measure([str(build / "ptdecode"), *command.split(), *options]) for options in inputs)
            print_row([f"`{command}`", f"{small[0]:.3f}", f"{small[1]:.0f}", f"{large[0]:.3f}", f"{large[1]:.0f}",
                       f"{large[0] / small[0]:.1f}", f"{large[1] / small[1]:.1f}"])


if __name__ == "__main__":
    main()
