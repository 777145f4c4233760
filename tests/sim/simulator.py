"""Runs programs under QEMU with the capture plugin, and turns the captures into recordings with tracesim."""
import resource
import shlex
import shutil
import subprocess
import zlib
from collections.abc import Mapping
from pathlib import Path

# By the suffix of a program's name: the emulator, and the root that holds the guest's C library.
GUESTS = {
    "-a64": ("qemu-aarch64 -cpu neoverse-n1", "/usr/aarch64-linux-gnu"),
    "-a32": ("qemu-arm -cpu max", "/usr/arm-linux-gnueabihf"),
    "-i386": ("qemu-i386", "/usr/i686-linux-gnu"),
    "": ("qemu-x86_64", ""),
}
HOST_LIBRARIES = "/usr/lib/x86_64-linux-gnu"
STACK_BYTES = 8 << 20


def limit_stack() -> None:
    """QEMU sizes the guest's stack by this limit, and the C library those of threads."""
    resource.setrlimit(resource.RLIMIT_STACK, (STACK_BYTES, resource.getrlimit(resource.RLIMIT_STACK)[1]))


class Simulator:
    """`commands` names the command lines that a recording's run= and exec= settings refer to.

    They run in the directory of the sample programs. Each is captured once, into `work`.
    """

    def __init__(self, build: Path, work: Path, commands: Mapping[str, str]) -> None:
        self.tools = build.resolve() / "sim"
        self.programs = self.tools / "programs"
        self.work = work.resolve()
        self.commands = commands

    def capture(self, name: str) -> Path:
        directory = self.work / name
        if directory.exists():
            return directory
        command = shlex.split(self.commands[name])
        emulator, root = next(guest for suffix, guest in GUESTS.items() if command[0].endswith(suffix))
        qemu, *options = emulator.split()
        if root:
            options += ["-L", root]
        # Without a path, the loader would search /etc/ld.so.cache, which depends on what is installed.
        options += ["-E", f"LD_LIBRARY_PATH={f'{root}/lib' if root else HOST_LIBRARIES}", "-r", "6.1.0", "-seed", "1"]
        path = shutil.which(qemu)
        if path is None:
            raise SystemExit(f"{qemu} is missing: install the package qemu-user")
        directory.mkdir(parents=True)
        plugin = f"{self.tools / 'capture.so'},dir={directory},root={root}"
        subprocess.run([path, *options, "-plugin", plugin, *command], cwd=self.programs, check=True,
                       stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL, preexec_fn=limit_stack,
                       env={"LC_ALL": "C", "PYTHONHASHSEED": "0"})
        return directory

    def record(self, out: Path, symfs: Path, settings: str, seed: int = 1) -> None:
        """Writes perf.data and its truth into `out`. settings.h lists the settings."""
        arguments = [f"out={out.resolve()}", f"symfs={symfs.resolve()}", "programs=.",
                     f"seed={zlib.crc32(f'{out.name} {seed}'.encode())}"]
        for setting in shlex.split(settings):
            name, _, value = setting.partition("=")
            arguments.append(f"{name}={self.capture(value)}" if name in ("run", "exec") else setting)
        if subprocess.run([self.tools / "tracesim", *arguments], cwd=self.programs).returncode:
            raise SystemExit(f"cannot simulate {out.name}")
