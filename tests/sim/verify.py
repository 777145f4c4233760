#!/usr/bin/env python3
"""Compares the branches and instructions that `perf script` prints for each case with the truth.

A case whose truth says that perf differs is skipped, unless --all is given.
"""
import argparse
import fnmatch
import json
import subprocess
import sys
from collections import defaultdict
from collections.abc import Iterator
from itertools import zip_longest
from pathlib import Path

Thread = tuple[int, int]  # tid, and the cpu of an idle thread
Streams = dict[Thread, list[str]]


class Case:
    def __init__(self, directory: Path, tool: str) -> None:
        self.directory, self.tool = directory, tool
        self.truth = json.loads((directory / "truth.json").read_text())
        self.threads: list[Thread] = [(thread["tid"], thread["idle_cpu"]) for thread in self.truth["threads"]]
        self.coresight = self.truth["format"] == "cs_etm"
        self.errors = 0

    def listing(self, name: str) -> Iterator[tuple[Thread, list[str]]]:
        for line in (self.directory / name).read_text().splitlines():
            thread, *fields = line.split()
            yield self.threads[int(thread)], fields

    def true_branches(self) -> Streams:
        streams: Streams = defaultdict(list)
        for thread, (source, target, *_, flags) in self.listing("branches.txt"):
            if not self.coresight or ("0" not in (source, target) and "c" not in flags):
                streams[thread].append(f"{source} {target}")
        return streams

    def true_instructions(self) -> Streams:
        streams: Streams = defaultdict(list)
        for thread, (start, sizes, *_) in self.listing("instructions.txt"):
            address = int(start, 16)
            for size in sizes:
                streams[thread].append(f"{address:x}")
                address += int(size, 16)
        return streams

    def decoded(self, itrace: str, event: str, fields: str) -> Streams:
        path = self.directory / "perf.data"
        piped = self.truth["pipe"]  # perf 6.1 reads trace in this layout only from a real pipe
        with_cpu = any(tid == 0 for tid, _ in self.threads)
        command = [self.tool, "script", "-f", "-i", "-" if piped else str(path), f"--itrace={itrace}",
                   "--symfs", str(self.directory.parent / "symfs"), "-F", f"tid,{'cpu,' * with_cpu}event,{fields}"]
        output = subprocess.run(command, input=path.read_bytes() if piped else b"", capture_output=True, timeout=120,
                                check=True).stdout.decode(errors="replace")
        self.errors = output.count("instruction trace error")
        streams: Streams = defaultdict(list)
        for words in map(str.split, output.splitlines()):
            if len(words) < 3 + with_cpu or not words[1 + with_cpu].startswith(event):
                continue
            addresses = words[2 + with_cpu::2]
            if not self.coresight or "0" not in addresses:  # perf marks exceptions in its own way
                tid = int(words[0])
                streams[tid, int(words[1].strip("[]")) if with_cpu and tid == 0 else -1].append(" ".join(addresses))
        return streams

    def problems(self) -> Iterator[str]:
        yield from self.compare("branch", self.true_branches(), self.decoded("be", "branches", "ip,addr"))
        losses = sum(self.truth["events"].get(loss, 0) for loss in ("overflows", "truncations"))
        if not self.coresight and self.errors != losses:
            yield f"{self.errors} errors for {losses} losses"
        if self.truth["format"] != "intel_bts":
            yield from self.compare("instruction", self.true_instructions(), self.decoded("i1i", "instructions", "ip"))

    def compare(self, what: str, truth: Streams, decoded: Streams) -> Iterator[str]:
        """Yields the first difference, if there is one."""
        # perf can hold back a thread's last CoreSight samples on one cpu until after those on the next.
        unordered = self.tool == "perf" and self.coresight and not self.truth["per_thread"]
        for thread in sorted(truth.keys() | decoded.keys()):
            if unordered and sorted(truth[thread]) == sorted(decoded[thread]):
                continue
            for index, (want, got) in enumerate(zip_longest(truth[thread], decoded[thread])):
                if want != got:
                    yield f"thread {thread[0]}, {what} {index} of {len(truth[thread])}: {got}, not {want}"
                    return


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path)
    parser.add_argument("patterns", nargs="*", default=["*"], metavar="GLOB")
    parser.add_argument("--tool", default="perf", help="perf, or a program that takes its arguments")
    parser.add_argument("--all", action="store_true", help="also check the cases on which perf is known to differ")
    args = parser.parse_args()

    names = [name for name in (args.corpus / "cases.txt").read_text().split()
             if any(fnmatch.fnmatch(name, pattern) for pattern in args.patterns)]
    failed = not names
    for name in names:
        case = Case(args.corpus / name, args.tool)
        if case.truth["damaged"] or (case.truth["perf_differs"] and not args.all):
            print(f"{name:24} skipped: {case.truth['perf_differs']}")
            continue
        try:
            problems = list(case.problems())
        except subprocess.SubprocessError as error:
            problems = [str(error)]
        failed |= bool(problems)
        print(f"{name:24}", "; ".join(problems) or f"ok, {case.truth['instructions']} instructions", flush=True)
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
