#!/usr/bin/env python3
"""lint.py BUILD_DIR [PATH...]: runs every linter on the tracked files, or on those under the paths.

clang-tidy takes seconds a file, so a pass is remembered under a hash of the file, the project headers that it
includes, the settings and the tool's version.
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
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
CACHE = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache")) / "ptdecode" / "tidy"
HEADER_FOLDERS = [ROOT, ROOT / "include"]
TIDY = "clang-tidy-22"  # older ones spend most of their time on system headers
INCLUDE = re.compile(r'^\s*#\s*include\s*["<]([^">]+)[">]', re.MULTILINE)


def output_of(*command: str) -> str:
    return subprocess.run(command, cwd=ROOT, check=True, capture_output=True, text=True).stdout


def passes(command: list[str], files: list[str]) -> bool:
    return not files or subprocess.run([*command, *files], cwd=ROOT).returncode == 0


def with_headers(source: Path) -> list[Path]:
    """The file and all project headers that it reaches."""
    found = [source]
    for path in found:
        for name in INCLUDE.findall(path.read_text()):
            candidates = (folder / name for folder in [path.parent, *HEADER_FOLDERS])
            found += [header for header in candidates if header.is_file() and header not in found]
    return found


def tidy(name: str, options: list[str], version: str) -> bool:
    source = ROOT / name
    digest = hashlib.sha256((version + name).encode())
    for path in [*(folder / ".clang-tidy" for folder in source.parents), *with_headers(source)]:
        if path.is_file():
            digest.update(path.read_bytes())
    stamp = CACHE / digest.hexdigest()
    if stamp.exists():
        return True
    done = subprocess.run([TIDY, "--quiet", name, "--", *options], cwd=ROOT, capture_output=True, text=True)
    if done.returncode:
        print(done.stdout or done.stderr, flush=True)
        return False
    stamp.touch()
    return True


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

    def check(name: str) -> bool:
        return tidy(name, [*flags, *(["-std=c++20"] if name.endswith(".cpp") else [])], version)

    with concurrent.futures.ThreadPoolExecutor(int(os.environ.get("JOBS", len(os.sched_getaffinity(0))))) as pool:
        return all(list(pool.map(check, sources)))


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
        "clang-tidy": tidy_all([name for name in files if name.endswith((".c", ".cpp"))], Path(build).resolve()),
    }
    for linter, passed in results.items():
        print(f"{linter}: {'ok' if passed else 'FAILED'}")
    return 0 if all(results.values()) else 1


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]) if len(sys.argv) > 1 else __doc__)
