"""record --probe, through the real OpenOCD to a simulated core. Every server is the test's own, on a free port."""
import contextlib
import csv
import itertools
import os
import pty
import random
import re
import signal
import socket
import subprocess
import time
from collections import Counter
from pathlib import Path

import pytest

from cortex_m import IDCODE, NO_ADDRESS, Core, Moment, serve_bitbang

TOOL = Path(os.environ["PTDECODE_BUILD"]).resolve() / "ptdecode"
HERE = Path(__file__).resolve().parent
FLASH = 0x08000000
IDLE, FILTER, CRC, BLINK, WIDE_IDLE, HANDLER = (FLASH + offset for offset in (0, 8, 16, 24, 32, 42))
BUSY = [Moment(FILTER)] * 4 + [Moment(FILTER + 2)] * 2 + [Moment(CRC + 4)] * 3 + [Moment(BLINK)]


def wait_until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.005)


@pytest.fixture(scope="session")
def firmware(tmp_path_factory):
    elf = tmp_path_factory.mktemp("firmware") / "firmware.elf"
    subprocess.run(["arm-linux-gnueabihf-gcc", "-g", "-nostdlib", "-static", "-march=armv7-m", "-mfloat-abi=soft",
                    f"-Wl,-Ttext={FLASH:#x},-e,idle,--build-id=none", HERE / "firmware.s", "-o", elf], check=True)
    subprocess.run(["arm-linux-gnueabihf-objcopy", "-Obinary", "-j.text", elf, elf.with_suffix(".bin")], check=True)
    return elf


class Bench:
    """A core, its OpenOCD and the recorders that use it."""

    def __init__(self, folder, firmware):
        self.folder, self.firmware, self.processes = folder, firmware, []
        self.file, self.log = folder / "pc-samples.txt", folder / "openocd.log"

    def start(self, moments, restless=False, targets=("cortex_m",), then=""):
        code = self.firmware.with_suffix(".bin").read_bytes()
        flash = {FLASH + at: int.from_bytes(code[at:at + 4], "little") for at in range(0, len(code), 4)}
        self.core = Core(moments, flash, restless)
        creations = "".join(f"target create sim.{kind} {kind} -dap sim.dap -ap-num 0\n" for kind in targets)
        script = f"""bindto 127.0.0.1; tcl_port 0; telnet_port disabled; gdb_port disabled
            adapter driver remote_bitbang; remote_bitbang host 127.0.0.1; remote_bitbang port {serve_bitbang(self.core)}
            transport select jtag; jtag newtap sim tap -irlen 4 -expected-id {IDCODE:#x}
            dap create sim.dap -chain-position sim.tap
            {creations} init; {then}"""
        with self.log.open("w") as log:
            self.openocd = self.spawn(["openocd", "-c", script], stderr=log)
        wait_until(lambda: " for tcl connections" in self.log.read_text() or self.openocd.poll() is not None)
        assert self.openocd.poll() is None, self.log.read_text()
        self.port = int(re.findall(r"Listening on port (\d+) for tcl", self.log.read_text())[0])

    def spawn(self, command, **options):
        self.processes.append(subprocess.Popen(command, cwd=self.folder, text=True, **options))
        return self.processes[-1]

    def tcl(self, command):
        with socket.create_connection(("127.0.0.1", self.port)) as connection:
            connection.sendall(command.encode() + b"\x1a")
            return b"".join(iter(lambda: connection.recv(1), b"\x1a")).decode()

    def record(self, *arguments, stderr=subprocess.PIPE):
        return self.spawn([TOOL, "record", "--probe", f"127.0.0.1:{self.port}", *arguments], stdout=subprocess.PIPE,
                          stderr=stderr)

    def await_samples(self, recorder, count):
        def taken():
            return sum(list(self.core.shown.values())) + self.core.shown_halted

        goal = taken() + count
        wait_until(lambda: taken() >= goal or recorder.poll() is not None)

    def interrupt(self, recorder):
        """Returns its messages."""
        recorder.send_signal(signal.SIGINT)
        messages = recorder.communicate()[1]
        assert recorder.returncode == 0, messages
        return messages

    def sample(self, count):
        recorder = self.record()
        self.await_samples(recorder, count)
        return self.interrupt(recorder)

    def rows(self):
        return {int(pc, 16): int(count) for pc, count in re.findall(r"^(0x\w+) (\d+)$", self.file.read_text(), re.M)}

    def note(self, key):
        return re.findall(rf"^# {key}: (.*)$", self.file.read_text(), re.M)[0]

    def shown(self, asleep=False):
        return {moment.pc: count for moment, count in self.core.shown.items() if moment.asleep == asleep}

    def report(self, file=None):
        """The samples by function, and the warnings."""
        done = subprocess.run([TOOL, "report", "--pc-samples", file or self.file, "--binary", self.firmware,
                               "--format=csv"], capture_output=True, text=True, check=True)
        functions = Counter()
        for row in csv.DictReader(done.stdout.splitlines()):
            functions[row["symbol"]] += int(row["samples"])
        return functions, done.stderr

    def refusal(self, *arguments):
        recorder = self.record(*arguments)
        messages = recorder.communicate()[1]
        assert recorder.returncode == 2, messages
        assert not self.file.exists()
        return messages


@pytest.fixture
def bench(tmp_path, firmware):
    bench = Bench(tmp_path, firmware)
    yield bench
    for process in bench.processes:
        process.kill()
        process.wait()


def at_random(moments):
    generator = random.Random(1)
    while True:
        yield generator.choice(moments)


def test_gives_the_profile_that_the_core_was_told_to_have(bench):
    bench.start(itertools.cycle(BUSY))
    writes = bench.core.writes
    messages = bench.sample(500)
    functions, warnings = bench.report()
    total = functions.total()
    assert total >= 500 and warnings == ""
    assert {name: count / total for name, count in functions.items()} == pytest.approx(
        {"filter": 0.6, "crc": 0.3, "blink": 0.1}, abs=0.006)
    assert bench.rows() == bench.shown()  # each sample arrives once
    assert re.search(rf"{total} samples in [\d.]+ s, \d+ a second: {total} awake\n", messages)
    assert bench.file.stat().st_mode & 0o777 == 0o600

    # The core and OpenOCD are as they were.
    assert bench.core.writes == writes
    assert f"{FILTER:08x}" not in bench.log.read_text()
    assert "polling: on" in bench.tcl("poll")


def test_ends_in_time_shows_progress_and_keeps_an_earlier_file(bench):
    bench.start(itertools.cycle(BUSY), targets=("cortex_m", "mem_ap"), then="poll off")
    bench.file.write_text("0x100 1\n")
    terminal, screen = pty.openpty()
    recorder = bench.record("--seconds", "0.1", stderr=screen)
    os.close(screen)
    seen = b""
    with open(terminal, "rb", buffering=0) as stream, contextlib.suppress(OSError):  # as a terminal ends
        while piece := stream.read(4096):
            seen += piece
    assert recorder.wait() == 0
    assert re.search(r"sampling sim.cortex_m for 0.1 s.*\r\d+ samples in [\d.]+ s, [1-9]\d* a second[^\n]*\r +\r",
                     seen.decode(), re.S)
    assert bench.rows() == bench.shown() and float(bench.note("seconds")) >= 0.1
    assert bench.file.with_suffix(".txt.old").read_text() == "0x100 1\n"
    assert bench.tcl("target current") == "sim.mem_ap" and "polling: off" in bench.tcl("poll")

    assert bench.record("--seconds", "0.1", "-o", "-").communicate()[0].count("# ptdecode-pc-samples: 1\n") == 1


@pytest.mark.parametrize("pc", [IDLE + 2, HANDLER + 6, NO_ADDRESS])
def test_counts_long_sleep_apart(bench, pc):
    bench.start(itertools.cycle(BUSY + [Moment(pc, asleep=True)] * 10))
    messages = bench.sample(100)
    asleep = bench.shown(asleep=True)[pc]
    assert bench.rows() == bench.shown() and bench.note("asleep") == str(asleep)
    assert f", {asleep} asleep\n" in messages
    assert re.search(rf"{asleep} more samples \([45]\d.\d% of all\) found the core asleep", bench.report()[1])


def test_counts_sleep_apart_that_is_shorter_than_a_read(bench):
    waits = [Moment(pc, asleep=True) for pc in (IDLE, IDLE + 2, WIDE_IDLE, WIDE_IDLE + 4)]
    bench.start(at_random(BUSY + waits * 3), restless=True)
    bench.sample(500)
    assert bench.rows() == bench.shown()
    assert int(bench.note("asleep")) == sum(bench.shown(asleep=True).values())
    assert bench.note("misplaced-sleep") == "0"


def test_warns_of_short_sleep_that_it_cannot_place(bench):
    bench.start(at_random(BUSY + [Moment(HANDLER + 6, asleep=True)] * 10), restless=True)
    assert "that count as awake were asleep" in bench.sample(200)
    assert "were taken in sleep" in bench.report()[1]


def test_counts_a_halted_core_apart_and_leaves_it_halted(bench):
    bench.start(itertools.cycle(BUSY), then="halt")
    assert "halted all the time" in bench.sample(20)
    assert bench.report()[0] == {} and "(100.0% of all) found the core halted" in bench.report()[1]

    bench.core.shown_halted = 0
    recorder = bench.record()
    bench.await_samples(recorder, 20)
    bench.tcl("resume")
    bench.await_samples(recorder, 20)
    bench.interrupt(recorder)
    assert bench.rows() == bench.shown() != {} and bench.note("halted") == str(bench.core.shown_halted)


def test_explains_a_dwt_that_is_switched_off(bench):
    bench.start(itertools.cycle(BUSY), then=f"mww {Core.DEMCR} 0")
    assert "TRCENA" in bench.sample(20)
    assert bench.rows() == {} and int(bench.note("without-address")) == bench.core.shown.total()


def test_goes_on_after_failed_reads(bench):
    bench.start(itertools.cycle(BUSY))
    recorder = bench.record()
    bench.await_samples(recorder, 50)
    bench.core.powered = False
    wait_until(lambda: bench.core.faults[Core.PCSR] >= 2)
    bench.core.powered = True
    bench.await_samples(recorder, 50)
    assert "reads failed" in bench.interrupt(recorder)
    assert 0 <= bench.core.shown.total() - sum(bench.rows().values()) <= 1  # power may go between the two registers
    assert "reads through the probe failed" in bench.report()[1]


@pytest.mark.parametrize("victim", ["openocd", "recorder"])
def test_keeps_what_it_has_when_either_end_dies(bench, victim):
    bench.start(itertools.cycle(BUSY))
    recorder = bench.record()
    wait_until(lambda: bench.file.exists() or recorder.poll() is not None)
    saved = sum(bench.rows().values())
    (bench.openocd if victim == "openocd" else recorder).kill()
    messages = recorder.communicate()[1]
    functions, warnings = bench.report()
    assert 0 < saved <= functions.total() <= bench.core.shown.total()
    if victim == "openocd":
        assert recorder.returncode == 0 and "was lost" in messages and "end early: the connection" in warnings
    else:
        assert "end early: the recorder did not finish" in warnings and "polling: on" in bench.tcl("poll")


def test_refuses_a_core_that_gives_no_samples(bench):
    bench.start(itertools.repeat(Moment(0)))
    assert "has no DWT_PCSR" in bench.refusal("--seconds", "60")
    bench.core.powered = False
    assert "cannot read from sim.cortex_m" in bench.refusal("--seconds", "0.01")
    bench.start(itertools.cycle(BUSY), targets=("mem_ap",))
    assert "no Cortex-M" in bench.refusal("--seconds", "60")


def test_refuses_bad_arguments_and_other_servers(bench):
    with socket.socket() as server:
        server.bind(("127.0.0.1", 0))
        port = bench.port = server.getsockname()[1]
        assert f"cannot reach OpenOCD at 127.0.0.1:{port}: Connection refused" in bench.refusal()
        assert "which is a binary" in bench.refusal("-o", bench.firmware)
        assert "No such file" in bench.refusal("-o", "missing/samples.txt")
        assert "does not go with -g" in bench.refusal("-g") and "with a program" in bench.refusal("--", "true")
        assert "must be positive" in bench.refusal("--seconds=-1")
        for bench.port in (f"{port}x", port + 65536, f":{port}"):
            assert "is not HOST:PORT" in bench.refusal()

        bench.port = port
        server.listen()
        recorder = bench.record()
        with server.accept()[0] as connection:
            connection.sendall(b"\xff\xfb\x03Open On-Chip Debugger\r\n> ")  # as the telnet port greets
            assert "does not answer as OpenOCD's tcl_port" in recorder.communicate()[1]


def test_reads_version_1_of_the_file(bench):
    fixture = HERE / "pc-samples-1.txt"
    functions, warnings = bench.report(fixture)
    assert functions == {"filter": 90, "crc": 30}
    assert warnings.replace("ptdecode: ", "").splitlines() == [
        "50 more samples (25.0% of all) found the core asleep", "25 more samples (12.5% of all) found the core halted",
        "5 more samples (2.5% of all) have no address", "about 7 of the reported samples were taken in sleep",
        "3 reads through the probe failed, and their time is missing",
        "the samples end early: the recorder did not finish"]

    bench.file.write_bytes(b"\xef\xbb\xbf" + fixture.read_bytes().replace(b"\n", b"\r\n") * 2)
    functions, warnings = bench.report()
    assert functions == {"filter": 180, "crc": 60} and "100 more samples (25.0% of all)" in warnings

    bench.file.write_text(fixture.read_text().replace("samples: 1", "samples: 2"))
    with pytest.raises(subprocess.CalledProcessError) as failure:
        bench.report()
    assert "newer ptdecode" in failure.value.stderr
