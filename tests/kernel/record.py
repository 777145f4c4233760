#!/usr/bin/env python3
"""record.py LINUX OUT: boots a kernel in QEMU, and records guest/job.c there with this machine's perf.

LINUX is a folder with vmlinuz and overlay.ko. OUT gets perf.data, which is a folder with kcore_dir; symfs, the guest's
files; and truth, the address of each instruction that retired, in 8 bytes. See docs/simulator.md.
"""
import shutil
import struct
import sys
import tempfile
from pathlib import Path

import execution
from emulator import boot, compile_c, copy_programs
from pt_encoder import PtEncoder

HOST_PROGRAMS = ["/usr/bin/perf", "/bin/tar", "/bin/true"]
PT_FORMAT = {"pt": "0", "cyc": "1", "mtc": "9", "tsc": "10", "noretcomp": "11", "branch": "13"}
PT_SYSFS = {"type": "77", "max_nonturbo_ratio": "20", "caps/mtc": "0", "caps/psb_cyc": "0",
            **{f"format/{term}": f"config:{bit}" for term, bit in PT_FORMAT.items()}}


def make_root(linux: Path, root: Path) -> None:
    for folder in "proc sys dev out lower upper work merged".split():
        (root / folder).mkdir(parents=True)
    copy_programs(HOST_PROGRAMS, root)
    for name, text in PT_SYSFS.items():
        file = root / "pmus/intel_pt" / name
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(text + "\n")
    shutil.copy(linux / "overlay.ko", root)
    compile_c("guest/init.c", root / "init")
    compile_c("guest/job.c", root / "job")
    compile_c("guest/mock_pmu.c", root / "mock_pmu.so", "-shared", "-fPIC")


def run_job(linux: Path, root: Path, scratch: Path) -> None:
    """Leaves the plugin's log and the guest's /out in `scratch`."""
    compile_c("plugin.c", scratch / "plugin.so", "-shared", "-fPIC")
    qemu = boot(linux, root, scratch, "-d", "int", "-D", "interrupts.log", "-plugin", "./plugin.so")
    if qemu.returncode != 0 or not (scratch / "clock").exists():
        sys.exit(f"{qemu.stdout}\nThe emulated machine made no recording; QEMU's status is {qemu.returncode}.")


def with_trace(recording: bytes, packets: bytes, reference: int) -> bytes:
    """Adds an AUXTRACE record of cpu 0 to a perf.data, after its other records, and lists it in the index."""
    auxtrace_record, auxtrace_feature, auxtrace_size = 71, 18, 48
    data_offset, data_size = struct.unpack_from("<QQ", recording, 40)
    end = data_offset + data_size
    bits = int.from_bytes(recording[72:104], "little")
    present = [bit for bit in range(256) if bits >> bit & 1]
    places = struct.iter_unpack("<QQ", recording[end:end + 16 * len(present)])
    features = {bit: recording[offset:offset + size] for bit, (offset, size) in zip(present, places)}
    features[auxtrace_feature] = struct.pack("<QQQ", 1, end, auxtrace_size)

    packets += bytes(-len(packets) % 8)
    result = bytearray(recording[:end])
    result += struct.pack("<IHHQQQIiiI", auxtrace_record, 0, auxtrace_size, len(packets), 0, reference, 0, -1, 0, 0)
    result += packets
    struct.pack_into("<Q", result, 48, len(result) - data_offset)
    result[72:104] = (bits | 1 << auxtrace_feature).to_bytes(32, "little")
    sections = [features[bit] for bit in sorted(features)]
    offset = len(result) + 16 * len(sections)
    for section in sections:
        result += struct.pack("<QQ", offset, len(section))
        offset += len(section)
    return bytes(result) + b"".join(sections)


def main(linux: Path, out: Path) -> None:
    shutil.rmtree(out, ignore_errors=True)
    root = out / "symfs"
    make_root(linux, root)
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        run_job(linux, root, scratch)
        entries = execution.read_entries(scratch / "executed.log")
        encoder = PtEncoder(execution.clock_offset(entries, (scratch / "clock").read_bytes()))
        shutil.move(scratch / "perf.data", out)
        shutil.move(scratch / "[vdso]", root)
    steps = list(execution.steps_of(entries))
    encoder.encode(steps)
    data = out / "perf.data/data"
    data.write_bytes(with_trace(data.read_bytes(), bytes(encoder.packets), encoder.now))
    (out / "truth").write_bytes(b"".join(step.entry.address.to_bytes(8, "little") for step in steps if step.retired))


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    main(Path(sys.argv[1]).resolve(), Path(sys.argv[2]).resolve())
