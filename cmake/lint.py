#!/usr/bin/env python3
"""lint.py BUILD_DIR [PATH...]: runs every linter on the tracked files, or on those under the paths.

Most of clang-tidy's time goes to reading headers, so it gets the sources of a folder as one file, as the compiler does.
A pass is remembered under a hash of the sources, the project headers that they include, the settings and its version.
"""
import concurrent.futures
import hashlib
import itertools
import json
import os
import re
import shlex
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
CACHE = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache")) / "ptdecode" / "tidy"
HEADER_FOLDERS = [ROOT, ROOT / "include"]
TIDY = "clang-tidy-22"  # older ones spend most of their time on system headers
SETTINGS = ROOT / ".clang-tidy"
KERNEL_MODULE = "tests/kernel/module/"  # only the kernel's own build can compile it
PAGE_SCRIPT = "output/page/script"
ESLINT = ["env", "NODE_PATH=/usr/share/nodejs",  # a node that is not Debian's needs the path
          "eslint", "--format=unix", f"--config={PAGE_SCRIPT}/.eslintrc.json"]
MAIN = re.compile(r"^int main\(", re.MULTILINE)
INCLUDE = re.compile(r'^\s*#\s*include\s*["<]([^">]+)[">]', re.MULTILINE)


def output_of(*command: str) -> str:
    return subprocess.run(command, cwd=ROOT, check=True, capture_output=True, text=True).stdout


def passes(command: list[str], files: list[str]) -> bool:
    return not files or subprocess.run([*command, *files], cwd=ROOT).returncode == 0


def with_headers(sources: list[Path]) -> list[Path]:
    """The files and all project headers that they reach."""
    found = list(sources)
    for path in found:
        for name in INCLUDE.findall(path.read_text()):
            candidates = (folder / name for folder in [path.parent, *HEADER_FOLDERS])
            found += [header for header in candidates if header.is_file() and header not in found]
    return found


def findings(source: Path, flags: list[str]) -> str:
    """Empty if there are none."""
    standard = ["-std=c++20"] if source.suffix == ".cpp" else []
    done = subprocess.run([TIDY, "--quiet", f"--config-file={SETTINGS}", source, "--", *flags, *standard], cwd=ROOT,
                          capture_output=True, text=True)
    return (done.stdout or done.stderr or f"{source}: {TIDY} failed") if done.returncode else ""


def passes_as_one(sources: list[Path], flags: list[str]) -> bool:
    """Their text is joined, not included, since some checks look only at the main file."""
    with tempfile.NamedTemporaryFile("w", suffix=".cpp") as joined:
        joined.writelines(source.read_text() for source in sources)
        joined.flush()
        return not findings(Path(joined.name), flags)


def tidy(sources: list[Path], flags: list[str], version: str) -> bool:
    digest = hashlib.sha256(version.encode())
    for path in [SETTINGS, *with_headers(sources)]:
        digest.update(path.read_bytes())
    stamp = CACHE / digest.hexdigest()
    if not stamp.exists() and not (len(sources) > 1 and passes_as_one(sources, flags)):
        if found := "".join(findings(source, flags) for source in sources):  # one by one, to tell where
            print(found, flush=True)
            return False
    stamp.touch()
    return True


def unit_of(source: Path) -> Path:
    """Its folder or, for a program of its own, the file itself."""
    alone = source.suffix == ".c" or source.stem.endswith("_fuzzer") or MAIN.search(source.read_text())
    return source if alone else source.parent


def preprocessor_flags(build: Path) -> list[str]:
    """The macros and include folders of all targets together. The build compiles by folder, so it lists few files."""
    commands = [shlex.split(entry["command"]) for entry in json.loads((build / "compile_commands.json").read_text())]
    flags = {f"-I{folder}": None for folder in HEADER_FOLDERS}
    for command in commands:
        for word, following in itertools.pairwise(command):
            if word.startswith(("-D", "-I")) and word != "-DNDEBUG":
                flags[word] = None
            elif word == "-isystem":
                flags[word + following] = None
    return list(flags)


def tidy_all(sources: list[str], build: Path) -> bool:
    CACHE.mkdir(parents=True, exist_ok=True)
    version = output_of(TIDY, "--version").split("Host CPU")[0]
    flags = preprocessor_flags(build)
    units: dict[Path, list[Path]] = {}
    for name in sources:
        units.setdefault(unit_of(ROOT / name), []).append(ROOT / name)
    largest_first = sorted(units.values(), key=len, reverse=True)
    with concurrent.futures.ThreadPoolExecutor(int(os.environ.get("JOBS", len(os.sched_getaffinity(0))))) as pool:
        return all(list(pool.map(lambda unit: tidy(unit, flags, version), largest_first)))


def main(build: str, *paths: str) -> int:
    files = [name for name in output_of("git", "ls-files", "-z", "--", *paths).split("\0") if (ROOT / name).is_file()]

    def scripts(suffixes: tuple[str, ...], interpreter: bytes) -> list[str]:
        return [name for name in files if name.endswith(suffixes)
                or re.match(rb"#!.*" + interpreter, (ROOT / name).read_bytes()[:80])]

    python = scripts((".py", ".pyi"), rb"python")
    results = {
        "clang-format": passes(["clang-format", "--dry-run", "--Werror"],
                               [name for name in files if name.endswith((".h", ".c", ".cpp"))]),
        "flake8": passes(["flake8", "--max-line-length=120"], python),
        "mypy": passes(["mypy", "--strict", "--scripts-are-modules", "--no-error-summary"],
                       [name for name in python if not name.endswith(("_test.py", "conftest.py"))]),
        "shellcheck": passes(["shellcheck"], scripts((".sh", ".bash"), rb"\b(ba)?sh\b")),
        "clang-tidy": tidy_all([name for name in files if name.endswith((".c", ".cpp")) and KERNEL_MODULE not in name],
                               Path(build).resolve()),
        "eslint": passes(ESLINT, [name for name in files if name.endswith(".js")]),
        "tsc": passes(["tsc", "--project"], [PAGE_SCRIPT] * any(name.startswith(PAGE_SCRIPT) for name in files)),
    }
    for linter, passed in results.items():
        print(f"{linter}: {'ok' if passed else 'FAILED'}")
    return 0 if all(results.values()) else 1


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]) if len(sys.argv) > 1 else __doc__)
