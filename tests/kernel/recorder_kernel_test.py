"""`ptdecode record` on the AUX rings of Debian's kernel in QEMU, beside perf. See docs/simulator.md.

One boot runs all CASES. module/trace_pmu.c is the trace unit, and guest/traced_job.c writes its trace.
"""
import collections
import os
import re
import shutil
import struct
import subprocess
from pathlib import Path

import pytest

from emulator import HERE, boot, compile_c, copy_programs

BUILD = Path(os.environ["PTDECODE_BUILD"])
TOOL = str(BUILD / "ptdecode")
RING = 32 << 10
PERIOD = 53  # instructions between the samples that are compared
SWITCH, AUXTRACE_INFO, AUXTRACE = 14, 70, 71
PSB = b"\x02\x82" * 8

NOBODY = "/usr/bin/setpriv --reuid=65534 --regid=65534 --clear-groups"
OURS = f"{NOBODY} {TOOL} record -m 64K,32K"
PERF = f"{NOBODY} /usr/bin/perf record -m 64K,32K --no-buildid --no-bpf-event"
STREAM = "100000 cpu1 overflow 70000 cpu0 20000"  # several laps, and a lost stretch
SNAPSHOTS = "50000 usr2 80000 cpu1 10000"

# The recorder, and the job's steps.
CASES = {
    "forbidden": (OURS, ""),
    "stream": (f"echo 2 >/proc/sys/kernel/perf_event_paranoid; {OURS}", STREAM),
    "perf_stream": (f"{PERF} -e intel_pt/cyc/u", STREAM),
    "snapshots": (f"{OURS} --snapshot", SNAPSHOTS),
    "perf_snapshots": (f"{PERF} -Se -e intel_pt/cyc,psb_period=1/u", SNAPSHOTS),
    "unpadded": (OURS, "unpadded 100000"),
    "per_thread": (f"{OURS} --per-thread", "50000"),
    "crash": (f"{OURS} --snapshot", "50000 usr2 300 crash"),
    "naps": (f"{OURS} --snapshot", "naps"),
    "on": (f"{OURS} --on rare", "50000 rare 50000"),
    "filter": (f"{OURS} --filter user_loop", "1000 filter"),
    "killed": (OURS, "50000 kill"),
    "kernel": (f"{TOOL} record -m 256K,32K -a --kernel", "1000 kernel 1000"),
    "full_disk": (f"{TOOL} record -e page-faults -c 1", "faults"),
    "small_limit": (f"ulimit -l 64; {NOBODY} {TOOL} record", "1000"),
    "locked_memory": (f"{NOBODY} {TOOL} record -m ,16M", ""),
}


def build_module(folder):
    release = re.search(rb"vermagic=(\S+)", (BUILD / "linux/overlay.ko").read_bytes())[1].decode()
    shutil.copytree(HERE / "module", folder)
    environment = {name: value for name, value in os.environ.items() if not name.startswith("MAKE")}
    subprocess.run(["make", "-s", "-C", f"/usr/src/linux-headers-{release}", f"M={folder}"], env=environment,
                   check=True)
    return folder / "trace_pmu.ko"


def script():
    lines = []
    for name, (recorder, steps) in CASES.items():
        folder = "/small" if name == "full_disk" else "/out"
        lines.append(f"({recorder} -o {folder}/{name}.data -- /job {name} {steps}) 2>/out/{name}.err")
        lines.append(f"echo $? >/out/{name}.status")
    return "\n".join([*lines, "/bin/cp /small/full_disk.data /out"])


class Case:
    def __init__(self, folder, name):
        self.stem = folder / name
        self.data = folder / f"{name}.data"
        self.symfs = folder / "root"
        self.err = self.stem.with_suffix(".err").read_text()
        self.status = int(self.stem.with_suffix(".status").read_text())

    def truth(self, cpu):
        return self.stem.with_suffix(f".cpu{cpu}").read_bytes()

    def notes(self, what):
        lines = map(str.split, self.stem.with_suffix(".log").read_text().splitlines())
        return [(int(first), int(second)) for word, first, second in lines if word == what]

    def contents(self):
        return (self.data / "data" if self.data.is_dir() else self.data).read_bytes()

    def records(self, wanted):
        """The body of each record of that type, and the trace that follows it."""
        file = self.contents()
        at, size = struct.unpack_from("<QQ", file, 40)
        end = at + size
        while at < end:
            kind, _, size = struct.unpack_from("<IHH", file, at)
            trace = struct.unpack_from("<Q", file, at + 8)[0] if kind == AUXTRACE else 0
            if kind == wanted:
                yield file[at + 8:at + size], file[at + size:at + size + trace]
            at += size + trace

    def buffers(self):
        """By cpu: the place of each in its ring, and its bytes."""
        found = collections.defaultdict(list)
        for body, trace in self.records(AUXTRACE):
            _, offset, _, _, _, cpu = struct.unpack_from("<QQQIii", body)
            found[cpu].append((offset, trace))
        return found

    def trace(self, cpu):
        """Each buffer must start where the one before it ends."""
        whole = b""
        for offset, trace in self.buffers()[cpu]:
            assert offset == len(whole)
            whole += trace
        return whole

    def run(self, tool, *arguments):
        force = ["--force"] if tool == "perf" else []
        done = subprocess.run([tool, *arguments, *force, "-i", self.data], capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done

    def decoded(self, tool, itrace=f"i{PERIOD}ie"):
        """Each line depends on every branch before it. Errors lose their times and ids."""
        text = self.run(tool, "script", "--symfs", self.symfs, f"--itrace={itrace}", "-F", "comm,ip,sym").stdout
        lines = [line.split() for line in text.splitlines() if not line.endswith(" rare")]
        return [" ".join(words[words.index("code"):] if "code" in words else words) for words in lines]


@pytest.fixture(scope="module")
def case(tmp_path_factory):
    scratch = tmp_path_factory.mktemp("guest")
    root = scratch / "root"
    for folder in "proc sys dev out small tmp".split():
        (root / folder).mkdir(parents=True)
    copy_programs([TOOL, "/usr/bin/perf", "/usr/bin/setpriv", "/bin/sh", "/bin/cp", "/bin/tar"], root)
    shutil.copy(build_module(scratch / "module"), root)
    compile_c("guest/script_init.c", root / "init")
    compile_c("guest/traced_job.c", root / "job", "-no-pie")
    (root / "cases.sh").write_text(script())
    for path in root.rglob("*"):
        path.chmod(0o755)
    qemu = boot(BUILD / "linux", root, scratch, "-smp", "2")
    assert qemu.returncode == 0 and (scratch / "full_disk.data").exists(), qemu.stdout
    (scratch / "initrd").unlink()
    yield lambda name: Case(scratch, name)
    shutil.rmtree(root)


def instructions_in(trace):
    """Of whole passes of the loop: two for each round, a nop where the first branch is not taken, and a return."""
    passes = re.findall(rb"\x99\x01\xd1.{8}([\xaa-\xfe]+)\x08([\x01\xdd])", trace, re.DOTALL)
    return sum(3 + (end == b"\x01") + sum(9 - (byte & 0x54).bit_count() for byte in rounds) for rounds, end in passes)


def check_decodes_to(recording, trace):
    lines = recording.decoded("perf")
    assert len(lines) == instructions_in(trace) // PERIOD > 0
    assert {line.split()[2] for line in lines} == {"user_loop"}
    assert recording.decoded(TOOL) == lines


def test_every_byte_arrives_once_or_is_reported_lost(case):
    ours = case("stream")
    assert ours.status == 0, ours.err
    for cpu in 0, 1:
        assert len(ours.truth(cpu)) > 3 * RING
        assert ours.trace(cpu) == ours.truth(cpu)
    assert "lost trace 1 time because a buffer was full; record with a larger one (-m ,128K)" in ours.err
    assert ours.data.stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize("name", ["stream", "snapshots"])
def test_perf_decodes_our_file_as_its_own(case, name):
    ours, perfs = case(name), case(f"perf_{name}")
    assert perfs.status == 0, perfs.err
    expected = perfs.decoded("perf")
    assert len(expected) > 3000
    assert [line for line in expected if not re.fullmatch(r"job \w+ user_loop", line)] == (
        ["code 8: Lost trace data"] if name == "stream" else [])
    assert ours.decoded("perf") == expected
    assert ours.decoded(TOOL) == perfs.decoded(TOOL) == expected


@pytest.mark.parametrize("name", ["stream", "snapshots"])
def test_settings_are_perfs(case, name):
    def attributes(recording):
        lines = recording.run("perf", "evlist", "-v").stdout.splitlines()
        return [dict(re.findall(r"(\w+)(?: })?: (\S+?)(?:,|$)", line.split(": ", 1)[1])) for line in lines[:2]]

    ours, perfs = case(name), case(f"perf_{name}")
    assert list(ours.records(AUXTRACE_INFO)) == list(perfs.records(AUXTRACE_INFO)) != []
    for our_event, perfs_event in zip(attributes(ours), attributes(perfs), strict=True):
        for our_own in "watermark", "wakeup_watermark", "build_id":
            our_event.pop(our_own, None)
        perfs_event.pop("ksymbol", None)  # the kernel is not traced
        # perf opens its sideband enabled, and we enable ours when the file is ready.
        assert {"disabled": "1", **our_event} == {"disabled": "1", **perfs_event}


def test_snapshots_hold_the_latest_trace(case):
    ours = case("snapshots")
    [(_, first_end)] = ours.notes("trigger")
    assert [trace for _, trace in ours.buffers()[0]] == [ours.truth(0)[:first_end][-RING:], ours.truth(0)[-RING:]]
    assert [trace for _, trace in ours.buffers()[1]] == [ours.truth(1)], "a ring that is not full gives no zeros"


def test_no_padding_falls_within_the_trace(case):
    ours = case("unpadded")
    assert ours.trace(0) == ours.truth(0) + bytes(-len(ours.truth(0)) % 8)


def test_a_ring_for_each_thread(case):
    ours = case("per_thread")
    assert ours.trace(-1) == ours.truth(0)
    check_decodes_to(ours, ours.truth(0))


def test_a_crash_just_after_a_snapshot_continues_it(case):
    ours = case("crash")
    assert ours.status == 128 + 11
    assert "Segmentation fault; to see how: ptdecode history" in ours.err
    [(_, first_end)] = ours.notes("trigger")
    assert PSB not in ours.truth(0)[first_end:]
    check_decodes_to(ours, ours.truth(0)[ours.truth(0).index(PSB, first_end - RING):])


def test_a_flight_recorder_keeps_only_the_switches_of_its_trace(case):
    ours = case("naps")
    kept = ours.truth(0)[-RING:]
    assert len(ours.truth(0)) > 5 * RING
    assert len(list(ours.records(SWITCH))) < 800, "of over 2000"
    check_decodes_to(ours, kept[kept.index(PSB):])
    assert {line.split()[0] for line in ours.decoded(TOOL)} == {"job"}


def test_a_call_triggers_a_snapshot_and_the_end_then_does_not(case):
    ours = case("on")
    [(_, end)] = ours.notes("trigger")
    assert [trace for _, trace in ours.buffers()[0]] == [ours.truth(0)[:end][-RING:]]
    assert re.search(r"the trace went on for up to \d+ us after the call", ours.err)
    assert ours.decoded(TOOL) == ours.decoded("perf") != []


def test_the_kernel_puts_a_filter_on_the_function(case):
    ours = case("filter")
    assert ours.notes("filter") == [(0, 6)]
    check_decodes_to(ours, ours.truth(0))


def test_a_killed_recorder_leaves_its_trace(case):
    ours = case("killed")
    assert ours.status == 128 + 9
    assert len(ours.decoded(TOOL)) == instructions_in(ours.truth(0)) // PERIOD
    assert "was not finished" in ours.run(TOOL, "script", "--symfs", ours.symfs).stderr


def test_all_cpus_with_the_kernels_code(case):
    ours = case("kernel")
    assert ours.status == 0, ours.err
    assert ours.trace(0) == ours.truth(0)
    lines = ours.decoded(TOOL, "i1ie")
    assert len(lines) == instructions_in(ours.truth(0))
    assert {tuple(line.split()[::2]) for line in lines} == {("job", "user_loop"), ("job", "module_loop")}
    assert ours.decoded("perf", "i1ie") == lines
    names = ours.run("perf", "script", "--show-task-events", "--no-itrace").stdout
    assert "PERF_RECORD_COMM: kthreadd:2/2" in names, "threads from before are there"
    assert (ours.data / "kcore_dir/kcore").stat().st_size > 10 << 20


def test_the_vdso_travels_with_the_recording(case, tmp_path):
    ours = case("per_thread")
    ours.run(TOOL, "bundle", "--symfs", ours.symfs, "-o", tmp_path / "bundle.tar.zst")
    [vdso] = re.findall(r"(\w+) \[vdso\]", ours.run("perf", "buildid-list").stdout)
    packed = subprocess.run(["zstd", "-dc", tmp_path / "bundle.tar.zst"], capture_output=True, check=True).stdout
    assert packed.count(bytes.fromhex(vdso)) == 3, "in the header, in the recording's copy, and in a file of its own"


def test_a_full_disk_leaves_what_was_written(case):
    ours = case("full_disk")
    assert ours.status == 2
    assert "No space left on device; recording has stopped" in ours.err
    done = ours.run(TOOL, "script", "--symfs", ours.symfs, "-F", "comm")
    assert done.stdout.count("job") > 50
    assert "was not finished" in done.stderr


def test_refusals_name_their_cause(case):
    assert "kernel.perf_event_paranoid is 3" in case("forbidden").err
    assert "locked memory is limited to" in case("locked_memory").err
    for name in "forbidden", "locked_memory":
        assert case(name).status == 2
        assert not case(name).data.exists()


def test_default_rings_shrink_to_what_may_be_locked(case):
    ours = case("small_limit")
    assert "each buffer holds 256 KiB of trace" in ours.err
    assert ours.trace(0) == ours.truth(0)
