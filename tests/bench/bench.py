#!/usr/bin/env python3
"""Runs ptdecode beside perf and libipt on simulated recordings, and prints a Markdown table.

Times are wall time of the whole process, with long output going to /dev/null. Exits 1 if a command fails, or if the two
sides of a row did not do the same amount of work. Build the targets ptdecode and bench_tools first.
"""
import argparse
import fnmatch
import os
import shlex
import statistics
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

from inputs import Recording, prepare
from jobs import JOBS, Command, Job, event_count, number

RUNS = 3
SHORT_OUTPUTS = (event_count, number)
LONG_SECONDS = 4  # a run this long is steady enough to be timed once


@dataclass(frozen=True)
class Measurement:
    seconds: float
    peak_mib: float
    volume: int


def time_once(argv: list[str], output: int = subprocess.DEVNULL) -> tuple[float, float]:
    """Returns seconds and peak MiB. Linux counts this script's own memory, some 20 MiB, as the child's at its start."""
    start = time.perf_counter()
    child = subprocess.Popen(argv, stdout=output, stderr=subprocess.DEVNULL)
    _, status, usage = os.wait4(child.pid, 0)
    seconds = time.perf_counter() - start
    child.returncode = os.waitstatus_to_exitcode(status)
    if child.returncode:
        raise subprocess.CalledProcessError(child.returncode, shlex.join(argv))
    return seconds, usage.ru_maxrss / 1024


class Bench:
    def __init__(self, build: Path, tool: str, cores: list[int]) -> None:
        self.build, self.tool, self.cores = build, tool, cores

    def measure(self, command: Command, recording: Recording, cores: int) -> Measurement:
        with tempfile.TemporaryDirectory() as scratch:
            places: dict[str, list[object]] = {
                "ptdecode": [self.tool], "build": [self.build], "scratch": [scratch],
                "directory": [recording.directory], "symfs": [recording.symfs],
                "input": ["-f", "-i", recording.data, "--symfs", recording.symfs],
                "pinned": ["taskset", "-c", ",".join(map(str, sorted(os.sched_getaffinity(0))[:cores]))],
                "jobs": [] if self.tool == "perf" else ["--jobs", cores]}
            quoted = {name: shlex.join(map(str, words)) for name, words in places.items()}
            argv = shlex.split(command.line.format_map(quoted))
            if command.volume in SHORT_OUTPUTS and not command.volume_line:
                with tempfile.TemporaryFile() as output:
                    runs = [time_once(argv, output.fileno())]
                    output.seek(0)
                    volume = command.volume(output)
            else:  # reading this much would slow the command, so the run that is checked is not timed
                checked = shlex.split(command.volume_line.format_map(quoted)) or argv
                with subprocess.Popen(checked, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as child:
                    assert child.stdout
                    volume = command.volume(child.stdout)
                runs = [time_once(argv)]
            if runs[0][0] < LONG_SECONDS:
                runs += [time_once(argv) for _ in range(RUNS - 1)]
        return Measurement(statistics.median(seconds for seconds, _ in runs), max(peak for _, peak in runs), volume)

    def print_header(self) -> None:
        columns = ["Job", "Input", "M instructions", "Rival", "s", "MiB"]
        for cores in self.cores:
            columns += [f"--jobs {cores}: s", "MiB", "Speed-up"]
        print_row([*columns, "Same work"])
        print_row(["---", "---", "--:", "---", *["--:"] * (len(columns) - 4), "---"])

    def run_job(self, job: Job, recordings: dict[str, Recording]) -> bool:
        """Prints a row for each recording, then their mean. Returns whether both sides always did the same work."""
        all_same = True
        ratios: list[list[float]] = []
        for name, recording in recordings.items():
            rival = self.measure(job.rival, recording, 1)
            ours = [self.measure(job.ours, recording, cores) for cores in self.cores]
            ratios.append([rival.seconds / each.seconds for each in ours])
            worst = max((each.volume for each in ours), key=lambda volume: abs(volume - rival.volume))
            same = rival.volume > 0 and abs(worst - rival.volume) <= job.tolerance * rival.volume
            all_same &= same
            cells = [job.name, name, f"{recording.instructions / 1e6:.0f}", job.rival_name, f"{rival.seconds:.2f}",
                     f"{rival.peak_mib:.0f}"]
            for each, ratio in zip(ours, ratios[-1]):
                cells += [f"{each.seconds:.3f}", f"{each.peak_mib:.0f}", f"{ratio:.1f}"]
            print_row([*cells, "yes" if same else f"NO: {worst}, not {rival.volume}"])
        if len(ratios) > 1:
            means = [cell for each in zip(*ratios) for cell in ("", "", f"**{statistics.geometric_mean(each):.1f}**")]
            print_row([job.name, "geometric mean", "", job.rival_name, "", "", *means, ""])
        return all_same


def print_row(cells: list[str]) -> None:
    print("|", " | ".join(cells), "|", flush=True)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--build", type=Path, required=True, help="the CMake build directory")
    parser.add_argument("--only", default="*", metavar="GLOB", help="matches JOB or JOB/INPUT, such as pt-cold/gzip")
    parser.add_argument("--jobs", type=int, action="append", metavar="N", help="repeatable (default: 1, and all cores)")
    parser.add_argument("--tool", help="a program to run in place of BUILD/ptdecode, or `perf` to try out the table")
    args = parser.parse_args()

    selection = [(job, [name for name in job.inputs if fnmatch.fnmatch(job.name, args.only)
                        or fnmatch.fnmatch(f"{job.name}/{name}", args.only)]) for job in JOBS]
    wanted = [name for _, names in selection for name in names]
    if not wanted:
        parser.error(f"nothing matches {args.only}; the jobs are {', '.join(job.name for job in JOBS)}")
    build = args.build.resolve()
    bench = Bench(build, args.tool or str(build / "ptdecode"), args.jobs or sorted({1, len(os.sched_getaffinity(0))}))
    try:
        recordings = prepare(build, wanted)
        bench.print_header()
        same_work = [bench.run_job(job, {name: recordings[name] for name in names}) for job, names in selection]
    except (OSError, subprocess.CalledProcessError) as error:
        print(f"bench.py: {error}", file=sys.stderr)
        return 1
    return 0 if all(same_work) else 1


if __name__ == "__main__":
    sys.exit(main())
