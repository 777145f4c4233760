#!/usr/bin/env python3
"""Writes the test corpus. The CMake target sim_corpus builds what this needs, and runs it."""
import argparse
import fnmatch
import shutil
import tempfile
from pathlib import Path

from cases import CASES, COMMANDS, DEFAULTS, SAMPLED_CASES
from guests import record_guests
from simulator import Simulator


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, required=True, help="the CMake build directory")
    parser.add_argument("--out", type=Path, help="a new directory or an earlier corpus (default: BUILD/corpus)")
    parser.add_argument("--only", default="*", metavar="GLOB", help="write only these cases")
    parser.add_argument("--seed", type=int, default=1, help="varies scheduling, interrupts, clocks and addresses")
    args = parser.parse_args()

    corpus = args.out or args.build / "corpus"
    index = corpus / "cases.txt"
    index.unlink(missing_ok=True)
    cases = CASES | SAMPLED_CASES
    for name in ["symfs", *cases]:
        shutil.rmtree(corpus / name, ignore_errors=True)
    names = sorted(fnmatch.filter(cases, args.only))
    if not names:
        parser.error(f"no case matches {args.only}")
    with tempfile.TemporaryDirectory() as work:
        simulator = Simulator(args.build, Path(work), COMMANDS)
        for name in names:
            simulator.record(corpus / name, corpus / "symfs", f"{DEFAULTS} {cases[name]}", args.seed)
        if args.only == "*":
            record_guests(simulator, corpus / "guests", args.seed)
    (corpus / "seed.txt").write_text(str(args.seed))
    (corpus / "sampled-cases.txt").write_text("".join(f"{name}\n" for name in names if name in SAMPLED_CASES))
    index.write_text("".join(f"{name}\n" for name in names if name in CASES))  # last, as it marks the corpus as whole


if __name__ == "__main__":
    main()
