"""Boots a kernel in QEMU, with a root folder of this machine's programs."""
import re
import shutil
import subprocess
import tarfile
from collections.abc import Sequence
from pathlib import Path

HERE = Path(__file__).resolve().parent
# On a busy host the kernel would fail to measure its timers, and then distrust the TSC.
KERNEL_ARGUMENTS = "console=ttyS0 quiet panic=-1 tsc=reliable tsc_early_khz=2000000 no_timer_check cryptomgr.notests"
DISK_BYTES = 256 << 20
TIMEOUT_SECONDS = 900


def compile_c(source: str, output: Path, *flags: str) -> None:
    subprocess.run(["gcc", "-O1", "-Wall", "-Wextra", "-Werror", f"-I{HERE.parent.parent}", HERE / source, *flags,
                    "-o", output], check=True)


def copy_programs(programs: Sequence[str], root: Path) -> None:
    """With their libraries, each under its own path."""
    libraries = subprocess.run(["ldd", *programs], check=True, capture_output=True, text=True).stdout
    for path in {*programs, *re.findall(r"(/\S+) \(0x", libraries)}:
        copy = root / path[1:]
        copy.parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(path, copy)


def boot(linux: Path, root: Path, scratch: Path, *options: str) -> subprocess.CompletedProcess[str]:
    """Runs /init of `root`. The tar file that it writes to the disk is unpacked in `scratch`, QEMU's current folder."""
    names = "".join(f"{path.relative_to(root)}\n" for path in sorted(root.rglob("*")))
    subprocess.run(["cpio", "--create", "--quiet", "--format=newc", "--owner=+0:+0", "-O", scratch / "initrd"],
                   input=names, text=True, cwd=root, check=True)
    with open(scratch / "disk", "wb") as disk:
        disk.truncate(DISK_BYTES)
    # This cpu, as QEMU emulates it, makes the kernel use page table isolation, retpolines and RSB filling.
    qemu = subprocess.run(
        ["timeout", str(TIMEOUT_SECONDS), "qemu-system-x86_64", "-accel", "tcg", "-cpu", "Cascadelake-Server",
         "-m", "768M", "-nodefaults", "-display", "none", "-serial", "stdio", "-no-reboot",
         "-kernel", linux / "vmlinuz", "-initrd", "initrd", "-append", KERNEL_ARGUMENTS,
         "-drive", "file=disk,format=raw,if=none,id=disk", "-device", "nvme,drive=disk,serial=1", *options],
        cwd=scratch, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, errors="replace")
    with tarfile.open(scratch / "disk") as results:
        results.extractall(scratch)
    return qemu
