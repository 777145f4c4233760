#!/usr/bin/env python3
"""Writes the recordings that are kept in testdata/demo. The CMake target sim_demo runs this."""
import argparse
import shutil
import tempfile
from pathlib import Path

from simulator import Simulator

COMMANDS = {"large": "./raytrace 80", "small": "./raytrace 11", "large-a64": "./raytrace-a64 64",
            "service": "./service"}

# A slow processor gives a small recording enough samples at the default period of 100 microseconds.
QUIET = "counts_only interrupt=200000 cpus=2"
RECORDINGS = {
    "perf.data": f"run=large {QUIET} slowdown=16 mtc_period=6 psb_period=1 watermark=65536",
    "bts.data": f"run=small {QUIET} format=bts watermark=131072",
    "coresight.data": f"run=large-a64 {QUIET} format=etm4 psb_period=1 system_wide",
    "service.data": f"run=service {QUIET} cyc cyc_thresh=4 psb_period=1 watermark=65536",
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, required=True, help="the CMake build directory")
    parser.add_argument("out", type=Path)
    args = parser.parse_args()

    shutil.rmtree(args.out / "symfs", ignore_errors=True)
    with tempfile.TemporaryDirectory() as work:
        simulator = Simulator(args.build, Path(work), COMMANDS)
        for name, settings in RECORDINGS.items():
            simulator.record(Path(work) / name, args.out / "symfs", settings)
            shutil.copyfile(Path(work) / name / "perf.data", args.out / name)


if __name__ == "__main__":
    main()
