#!/usr/bin/env python3
"""Prints how fast Python gets every branch of a recording, from opening it to the last. Needs ptdecode on the path."""
import argparse
import os
import statistics
import time
from collections.abc import Callable
from pathlib import Path

import ptdecode
from bench import RUNS, print_row
from inputs import PT, Recording, prepare


def in_batches(trace: ptdecode.Trace) -> int:
    return sum(len(batch["ip"]) for batch in trace.batches(itrace="b"))


def one_by_one(trace: ptdecode.Trace) -> int:
    return sum(1 for _ in trace.samples(itrace="b"))


def rate(count: Callable[[ptdecode.Trace], int], recording: Recording, jobs: int) -> float:
    start = time.perf_counter()
    branches = count(ptdecode.open(recording.data, symfs=recording.symfs, jobs=jobs))
    return branches / (time.perf_counter() - start) / 1e6


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, required=True, help="the CMake build directory")
    recordings = prepare(parser.parse_args().build.resolve(), PT)
    cores = sorted({1, len(os.sched_getaffinity(0))})
    print_row(["M branches/s", *(f"`batches`, jobs={jobs}" for jobs in cores), "`samples`, jobs=1"])
    print_row(["---", *["--:"] * (len(cores) + 1)])
    for name, recording in recordings.items():
        rates = [statistics.median(rate(in_batches, recording, jobs) for _ in range(RUNS)) for jobs in cores]
        print_row([name, *(f"{each:.1f}" for each in [*rates, rate(one_by_one, recording, 1)])])


if __name__ == "__main__":
    main()
