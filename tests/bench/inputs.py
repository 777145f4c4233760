"""The recordings that the benchmarks read. The simulator makes each on first use, in BUILD/bench."""
import json
import random
import shlex
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
sys.path.append(str(ROOT / "tests/sim"))
from simulator import Simulator  # noqa: E402

COMPILE = "{cc1} -quiet -nostdinc -frandom-seed=1 -I {root} {root}/tests/sim/programs/raytrace.c -o -"
COMMANDS = {
    "python": "/usr/bin/python3 -S -B {root}/tests/bench/workloads/interpreter.py 5",
    "gzip": "/usr/bin/gzip -nc {work}/large.txt",
    "cc": f"{COMPILE} -O0",
    "python-short": "/usr/bin/python3 -S -B -c 'print(sorted(str(i * i) for i in range(3000)))'",
    "gzip-short": "/usr/bin/gzip -nc {work}/small.txt",
    "cc-short": f"{COMPILE} -fsyntax-only",
    "sort": "/usr/bin/sort {work}/large.txt",
    "threads": "./worker 300 200 1",
    "worker-a64": "./worker-a64 1 7000 1",
    "threads-a64": "./worker-a64 4 1200 1",
    "raytrace-a64": "./raytrace-a64 200",
}
TEXT_SIZES = {"small.txt": 80_000, "large.txt": 440_000}

# Settings of the simulator (tests/sim/settings.h), with perf record's usual sync period.
USUAL = "counts_only psb_period=3 interrupt=300000 preempt=10 watermark=131072"
PT = {
    "python": f"{USUAL} run=python",
    "cc": f"{USUAL} run=cc",
    "gzip": f"{USUAL} run=gzip",
    "multi": f"{USUAL} run=python-short run=cc-short run=gzip-short run=sort preempt=30",
    "choppy": f"{USUAL} run=python interrupt=600 preempt=0",  # real traces often leave the traced code this often
}
# What hardware adds: cycle counts, an MTC for every few packets with frequent kernel entries, and many cpus.
PT_UNKIND = {
    "cyc": f"{USUAL} run=python cyc",
    "mtc": f"{USUAL} run=python mtc_period=1 interrupt=450 preempt=0",
    "many-cpus": f"{USUAL} run=python cpus=256 system_wide preempt=60 migrate=90",
}
PT_UNKIND_LONG = {f"{name}-x10": f"{settings} repeat=10" for name, settings in PT_UNKIND.items()}
PT_LONG = {f"{name}-x10": f"{settings} repeat=10" for name, settings in PT.items()}
PT_RAW = {f"{name}-raw": f"{PT[name]} cpus=1 raw" for name in ("python", "cc", "gzip")}
PT_CYC = ["cyc"]
BTS = {"bts": f"{USUAL} run=python-short format=bts watermark=1048576"}
ETM = {
    "etm": f"{USUAL} run=worker-a64 format=etm4 per_thread psb_period=1 watermark=2097152",
    "etm-cpu": f"{USUAL} run=threads-a64 run=raytrace-a64 format=etm4 system_wide psb_period=1",
}
SPE = {
    "spe": f"{USUAL} run=worker-a64 format=spe spe_period=64 watermark=2097152",
    "spe-cpu": f"{USUAL} run=threads-a64 run=raytrace-a64 format=spe spe_period=64 system_wide watermark=2097152",
}
LARGE = {
    "gzip-x100": f"{PT['gzip']} repeat=100",
    "256-queues": f"{USUAL} run=threads cpus=256 system_wide migrate=90 preempt=30",
}
SETTINGS = PT | PT_LONG | PT_UNKIND | PT_UNKIND_LONG | PT_RAW | BTS | ETM | SPE | LARGE


@dataclass(frozen=True)
class Recording:
    directory: Path

    @property
    def data(self) -> Path:
        return self.directory / "perf.data"

    @property
    def symfs(self) -> Path:
        return self.directory / "symfs"

    @property
    def instructions(self) -> int:
        return int(json.loads((self.directory / "truth.json").read_text())["instructions"])


def english_like_text(size: int) -> str:
    rng = random.Random(1)
    syllables = [c + v for c in "bcdfghklmnprstvw" for v in ("a", "e", "i", "o", "u", "er", "in", "ou")]
    words = ["".join(rng.choices(syllables, k=rng.randint(1, 4))) for _ in range(5000)]
    chosen = rng.choices(words, [1 / (rank + 1) for rank in range(len(words))], k=size // 3)
    return "".join(word + ("\n" if rng.random() < 0.1 else " ") for word in chosen)[:size]


def recipe(name: str) -> str:
    """All that defines a recording. One that was made from another recipe is made again."""
    runs = [word.removeprefix("run=") for word in SETTINGS[name].split() if word.startswith("run=")]
    return "\n".join([SETTINGS[name], *(COMMANDS[run] for run in runs), ""])


def prepare(build: Path, names: Iterable[str]) -> dict[str, Recording]:
    recordings = {name: Recording(build / "bench" / name) for name in names}
    with tempfile.TemporaryDirectory() as work:
        for text, size in TEXT_SIZES.items():
            Path(work, text).write_text(english_like_text(size))
        cc1 = subprocess.check_output(["gcc", "-print-prog-name=cc1"], text=True).strip()
        places = {"cc1": shlex.quote(cc1), "root": shlex.quote(str(ROOT)), "work": shlex.quote(work)}
        simulator = Simulator(build, Path(work), {name: line.format(**places) for name, line in COMMANDS.items()})
        for name, recording in recordings.items():
            stamp = recording.directory / "recipe.txt"
            if stamp.exists() and stamp.read_text() == recipe(name):
                continue
            print(f"simulating {name}", file=sys.stderr)
            shutil.rmtree(recording.directory, ignore_errors=True)
            simulator.record(recording.directory, recording.symfs, SETTINGS[name])
            stamp.write_text(recipe(name))
    return recordings
