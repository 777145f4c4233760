"""What is measured. To add a benchmark, add a row to JOBS."""
import csv
import json
import shutil
import sqlite3
import tempfile
from collections.abc import Callable, Collection
from dataclasses import dataclass
from typing import IO

from inputs import BTS, ETM, PT, PT_CYC, PT_LONG, PT_RAW, SPE
from profiles import instructions_in_ranges, instructions_sampled

# Reads a command's standard output, and returns how much work it shows.
Volume = Callable[[IO[bytes]], int]


def event_count(output: IO[bytes]) -> int:
    return sum(int(line.split()[-1]) for line in output if line.startswith(b"# Event count"))


def occurrences(text: bytes) -> Volume:
    def count(output: IO[bytes]) -> int:
        return sum((block + output.readline()).count(text) for block in iter(lambda: output.read(1 << 20), b""))
    return count


def call_instructions(output: IO[bytes]) -> int:
    rows = csv.DictReader(line.decode() for line in output)
    return sum(int(row["calls"]) - int(row["tail_calls"]) + int(row["local_calls"]) for row in rows)


def traced_instructions(output: IO[bytes]) -> int:
    return int(json.load(output)["instructions"])


def compared_instructions(output: IO[bytes]) -> int:
    return sum(map(int, json.load(output)["instructions"].values()))


def instructions_of_both(output: IO[bytes]) -> int:
    return sum(int(json.loads(line)["instructions"]) for line in output)


def table_calls(output: IO[bytes]) -> int:
    return sum(row["calls"] for row in json.load(output)["functions"])


def database_calls(output: IO[bytes]) -> int:
    with tempfile.NamedTemporaryFile() as file:
        shutil.copyfileobj(output, file)  # in pieces: this script's peak memory counts as that of later commands
        file.flush()
        return int(sqlite3.connect(file.name).execute("SELECT count(*) FROM call_rows").fetchone()[0])


def threads_in_history(output: IO[bytes]) -> int:
    return sum(int(line.split()[0]) if b" not shown: " in line else line.startswith(b"Thread ") for line in output)


def folded_weight(output: IO[bytes]) -> int:
    return sum(int(line.rsplit(b" ", 1)[1]) for line in output)


def number(output: IO[bytes]) -> int:
    return int(output.read() or 0)


@dataclass(frozen=True)
class Command:
    """In `line`, {ptdecode} is the program, {input} the options that name the recording and its symfs,
    {jobs} ptdecode's --jobs option, {pinned} a prefix that leaves a program as many cpus, {scratch} a temporary
    directory, and {build}, {directory} and {symfs} paths."""
    line: str
    volume: Volume
    volume_line: str = ""  # runs untimed in place of `line`, if that does not show how much work it did


@dataclass(frozen=True)
class Job:
    name: str
    inputs: Collection[str]
    ours: Command
    rival: Command
    rival_name: str = "perf"
    tolerance: float = 0.001  # by how much the two volumes may differ


def like_perf(name: str, inputs: Collection[str], arguments: str, volume: Volume) -> Job:
    return Job(name, inputs, Command(f"{{ptdecode}} {arguments} {{input}} {{jobs}}", volume),
               Command(f"perf {arguments} {{input}}", volume))


def pt_bolt(name: str, binary: str) -> Job:
    """perf inject has no --symfs, but the recorded paths are this machine's."""
    ours = f"{{ptdecode}} export --format bolt --binary {binary} -o - {{input}} {{jobs}}"
    rival = "perf inject -f -i {directory}/perf.data --itrace=i1000il64 --strip -o -"
    return Job("pt-bolt", [name], Command(ours, instructions_in_ranges(binary)),
               Command(rival, instructions_sampled(binary, 1000)), tolerance=0.01)


CALLERS = ("python", "cc")  # deep stacks and many calls
LOOKED_AT = ("python", "cc", "gzip", "cyc")  # with tight loops too, where `calls` has least to do
PLAIN_CALLS = "{ptdecode} calls --format json {input} {jobs}"

JOBS = [
    like_perf("pt-report", PT_LONG, "report --stdio --itrace=i10us", event_count),
    like_perf("pt-cyc", ["cyc-x10"], "report --stdio --itrace=i10us", event_count),
    like_perf("pt-mtc", ["mtc-x10"], "report --stdio --itrace=i10us", event_count),
    like_perf("pt-many-cpus", ["many-cpus-x10"], "report --stdio --itrace=i10us", event_count),
    like_perf("pt-default", ["python-x10", "cc-x10", "gzip-x10"], "report --stdio", event_count),
    like_perf("pt-cold", PT, "report --stdio --itrace=i10us", event_count),
    like_perf("pt-script", PT, "script --itrace=b", occurrences(b" branches:")),
    like_perf("pt-ipc", PT_CYC, "script --itrace=b -F +ipc", occurrences(b" IPC: ")),
    like_perf("pt-call-trace", CALLERS, "script --call-ret-trace", occurrences(b"\n")),
    like_perf("pt-stacks", PT, "script --itrace=i10usg", occurrences(b" instructions:")),
    like_perf("bts-script", BTS, "script --itrace=b", occurrences(b" branches:")),
    like_perf("etm-report", ETM, "report --stdio --itrace=i10000i", event_count),
    like_perf("etm-script", ETM, "script --itrace=b", occurrences(b" branches:")),
    like_perf("spe-script", SPE, "script", occurrences(b"\n")),
    like_perf("spe-report", SPE, "report --stdio", event_count),
    Job("pt-blocks", PT_RAW, Command("{pinned} {build}/sim/count_instructions {directory}/perf.data {symfs}", number),
        Command("{build}/sim/libipt_blocks {directory} {symfs}", number), "libipt", tolerance=0),
    Job("pt-calls", CALLERS, Command("{ptdecode} calls --format csv {input} {jobs}", call_instructions),
        Command("perf script --itrace=cr {input}", occurrences(b" call "),
                "perf script --itrace=c -F ip,flags {input}")),
    Job("pt-folded", CALLERS, Command("{ptdecode} export --format folded -o - {input} {jobs}", folded_weight),
        Command("perf script --itrace=cr {input}", event_count, "perf report --stdio --itrace=i10000i {input}")),
    Job("pt-explain", PT_CYC, Command(f"{PLAIN_CALLS} --function PyObject_Vectorcall --explain", traced_instructions),
        Command(PLAIN_CALLS, traced_instructions), "calls", tolerance=0),
    Job("pt-inline", PT_CYC, Command(f"{PLAIN_CALLS} --inline", traced_instructions),
        Command(PLAIN_CALLS, traced_instructions), "calls", tolerance=0),
    Job("pt-sqlite", PT_CYC, Command("{ptdecode} export --format sqlite -o - {input} {jobs}", database_calls),
        Command(PLAIN_CALLS, table_calls), "calls", tolerance=0),
    Job("pt-annotate", LOOKED_AT, Command("{ptdecode} annotate --format json {input} {jobs}", traced_instructions),
        Command(PLAIN_CALLS, traced_instructions), "calls", tolerance=0),
    Job("pt-diff", LOOKED_AT,
        Command("{ptdecode} diff --format json {directory}/perf.data {input} {jobs}", compared_instructions),
        Command(f"sh -c \"{PLAIN_CALLS}; {PLAIN_CALLS}\"", instructions_of_both), "calls of each", tolerance=0),
    Job("pt-history", ["python-x10", "cc-x10", "gzip-x10", "cyc-x10"],
        Command("{ptdecode} history {input} {jobs}", threads_in_history),
        Command(PLAIN_CALLS, threads_in_history, "{ptdecode} history --whole {input}"), "calls", tolerance=0),
    pt_bolt("python", "/usr/bin/python3"),
    pt_bolt("gzip", "/usr/bin/gzip"),
]
