#!/usr/bin/env python3
"""Prints ptdecode's peak resident memory where it could grow: a long trace, many queues, a slow reader."""
import argparse
import subprocess
import tempfile
import time
from pathlib import Path

from bench import print_row
from inputs import prepare

REPORT = "report --stdio --itrace=i10us"
SCRIPT = "script --itrace=b"
ROWS = [(name, job, False) for job in (REPORT, SCRIPT) for name in ("gzip", "gzip-x10", "gzip-x100", "256-queues")]
ROWS.append(("cc", SCRIPT, True))


def peak_mib(argv: list[str], slowly: bool) -> float:
    """A slow reader takes 1 MB/s for three seconds, in which the whole trace could be decoded, and then the rest."""
    with tempfile.NamedTemporaryFile("r") as report:
        output = subprocess.PIPE if slowly else subprocess.DEVNULL
        with subprocess.Popen(["/usr/bin/time", "-f", "%M", "-o", report.name, *argv], stdout=output) as child:
            reads = 0
            while child.stdout and child.stdout.read(100_000):
                reads += 1
                if reads < 30:
                    time.sleep(0.1)
        if child.returncode:
            raise subprocess.CalledProcessError(child.returncode, argv)
        return int(report.read()) / 1024


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, required=True, help="the CMake build directory")
    build = parser.parse_args().build.resolve()
    recordings = prepare(build, [name for name, _, _ in ROWS])
    print_row(["Command", "Input", "MB", "Reader", "Peak MiB"])
    print_row(["---", "---", "--:", "---", "--:"])
    for name, job, slowly in ROWS:
        recording = recordings[name]
        argv = [str(build / "ptdecode"), *job.split(), str(recording.data), "--symfs", str(recording.symfs)]
        print_row([f"`{job}`", name, f"{recording.data.stat().st_size / 1e6:.0f}", "slow" if slowly else "/dev/null",
                   f"{peak_mib(argv, slowly):.0f}"])


if __name__ == "__main__":
    main()
