"""The corpus's recordings of a host that runs a KVM guest. guest/virtual_machine.h tells what their folders hold."""
import shutil
import subprocess
from pathlib import Path

from simulator import Simulator

MACHINE_PID = 4200
TSC_OFFSET = -20_000_000_000_000

COMMON = "kernel=kvm-host cpus=2 unprivileged sync_period=512"
GUEST_CASES = {
    "kernel": "guest=kernel kaslr",
    "timeless": "guest=kernel per_thread tsc=0 mtc=0",
    "code": "guest=code cyc deferred_tips",
    "system": f"guest=system guest_tsc_lag={-TSC_OFFSET}",
    "brief": f"guest=system guest_tsc_lag={-TSC_OFFSET} rounds=1",  # small enough to be a fuzzer's seed
}


def inject(folder: Path, host: str, output: str) -> None:
    """perf itself joins the two recordings, so that the result has its layout and not our idea of it."""
    perf(folder, "inject", "-i", host, "-o", output, "--guestmount", "mount",
         f"--guest-data=guest/perf.data,{MACHINE_PID},{TSC_OFFSET % 2**64:#x}")


def perf(folder: Path, *arguments: str) -> None:
    """It copies the guest's files into its build-id cache, which is then that of the symfs."""
    path = shutil.which("perf")
    if path is None:
        raise SystemExit("perf is missing: install the package linux-perf")
    subprocess.run([path, *arguments], cwd=folder, check=True, stdout=subprocess.DEVNULL,
                   env={"HOME": str(folder.resolve() / "symfs"), "PERF_CONFIG_NOSYSTEM": "1", "PERF_PAGER": "cat"})


def record_guests(simulator: Simulator, out: Path, seed: int) -> None:
    shutil.rmtree(out, ignore_errors=True)
    for name, settings in GUEST_CASES.items():
        simulator.record(out / name, out / name / "symfs", f"{COMMON} {settings}", seed)
    system = out / "system"
    shutil.copy(system / "perf.data", system / "correlated.data")
    perf(system, "inject", "-i", "correlated.data", "--force", f"--vm-time-correlation={TSC_OFFSET % 2**64:#x}")
    inject(system, "correlated.data", "injected.data")
    inject(system, "perf.data", "uncorrelated.data")
    inject(out / "brief", "perf.data", "uncorrelated.data")
