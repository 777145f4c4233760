#!/usr/bin/env python3
"""carry.py BUILD WHEEL OUTPUT_DIR: makes the program in one file, and from WHEEL one that carries its libraries.

The libraries and their licences are those of this machine's Debian packages. tools/one_file/launcher.c says how the one
file works.
"""
import os
import platform
import re
import shutil
import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path
from typing import BinaryIO

ROOT = Path(__file__).resolve().parent.parent
GLIBC = re.compile(r"(ld-linux.*|lib(c|m|dl|pthread|rt))\.so\.\d+")
MANYLINUX = re.compile(GLIBC.pattern + r"|lib(stdc\+\+|gcc_s|z)\.so\.\d+")  # a wheel leaves these to the system

# What decoder/shared_library.h loads. libdebuginfod is left to the system, with its TLS library and its certificates.
LOADED_LATER = ["libopencsd_c_api.so", "libcapstone.so", "libsqlite3.so", "libarchive.so"]
WHEEL_PREFIX = "ptdecode-"

# The packages whose code is compiled or linked into ptdecode's own files.
BUILT_IN = ["libcli11-dev", "libfmt-dev", "libiberty-dev", "libprotozero-dev", "libutfcpp-dev", "libxxhash-dev",
            "nlohmann-json3-dev"]


def output_of(*command: str | Path) -> str:
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout.strip()


def system_library(name: str) -> Path:
    return Path(output_of("cc", f"-print-file-name={name}")).resolve(strict=True)


def needs_of(binary: Path, left_out: re.Pattern[str]) -> list[str]:
    return [name for name in output_of("patchelf", "--print-needed", binary).split() if not left_out.fullmatch(name)]


def small_libarchive(user: Path, soname: str, folder: Path) -> Path:
    """Just the functions that `user` names. The whole library would bring 36 MB of libxml2 and ICU."""
    functions = sorted({name.decode() for name in re.findall(rb"(archive_[a-z_0-9]+)\0", user.read_bytes())})
    exports = folder / "libarchive.map"
    exports.write_text(f"{{ global: {'; '.join(functions)}; local: *; }};")
    output_of("cc", "-shared", "-s", "-o", folder / soname, *(f"-Wl,-u,{name}" for name in functions),
              f"-Wl,-soname={soname},--version-script={exports},-Bsymbolic,--no-undefined,--gc-sections",
              system_library("libarchive.a"))
    return folder / soname


def libraries_for(binary: Path, left_out: re.Pattern[str], scratch: Path) -> dict[str, Path]:
    """All that it links to or may load, and all that those link to, by soname."""
    names = needs_of(binary, left_out)
    content = binary.read_bytes()
    names += [output_of("patchelf", "--print-soname", system_library(name))
              for name in LOADED_LATER if name.encode() in content]
    found: dict[str, Path] = {}
    for name in names:
        if name not in found:
            found[name] = small_libarchive(binary, name, scratch) if "libarchive" in name else system_library(name)
            names += needs_of(found[name], left_out)
    return found


def package_of(soname: str) -> str:
    path = system_library(soname)
    owners = output_of("dpkg-query", "--search", f"*/{path.parent.name}/{path.name}")  # with or without /usr
    return owners.split(":")[0]


def licences(packages: set[str]) -> dict[str, bytes]:
    """The notices of the packages, the texts that those refer to, and where their source is."""
    files = {f"{name}.txt": Path("/usr/share/doc", name, "copyright").read_bytes() for name in sorted(packages)}
    notices = b"".join(files.values())
    for text in Path("/usr/share/common-licenses").iterdir():
        if text.name == "GPL-3" or bytes(text) in notices:  # LGPL-3 builds on GPL-3
            files[f"common-licenses/{text.name}"] = text.read_bytes()
    sources = output_of("dpkg-query", "--show", "--showformat=${Package}: ${source:Package}=${source:Version}\n",
                        *sorted(packages))
    system = platform.freedesktop_os_release()["PRETTY_NAME"]
    files["SOURCES.txt"] = f"Packages of {system}. `apt source` gets their source.\n\n{sources}\n".encode()
    files["ptdecode.txt"] = (ROOT / "LICENSE").read_bytes()
    return files


def append_archive(file: BinaryIO, command: Path, libraries: dict[str, Path]) -> None:
    with zipfile.ZipFile(file, "w") as archive:
        for name, path in {command.name: command, **libraries}.items():
            archive.writestr(f"lib/{name}", path.read_bytes())
            archive.writestr(f"needs/{name}", "".join(f"{need}\n" for need in needs_of(path, GLIBC)))
        for name, text in licences({*BUILT_IN, *map(package_of, libraries)}).items():
            archive.writestr(f"licences/{name}", text, zipfile.ZIP_DEFLATED)


def make_one_file(parts: Path, program: Path, scratch: Path) -> None:
    command = scratch / "command.so"
    output_of("strip", "-o", command, parts / "command.so")
    output_of("strip", "-o", program, parts / "launcher")
    libraries = libraries_for(command, GLIBC, scratch)
    with program.open("r+b") as file:
        file.seek(0, os.SEEK_END)  # zipfile's mode "a" would take the signature in the launcher's code for an archive
        append_archive(file, command, libraries)


def link_to_carried(binary: Path, folder: str) -> None:
    needs = needs_of(binary, MANYLINUX)
    for need in needs:
        output_of("patchelf", "--replace-needed", need, WHEEL_PREFIX + need, binary)
    if needs:
        output_of("patchelf", "--set-rpath", folder, binary)


def make_wheel(plain: Path, program: Path, scratch: Path) -> None:
    """Its command is the one file. It goes beside that."""
    root = scratch / "wheel"
    with zipfile.ZipFile(plain) as archive:
        archive.extractall(root)
    [module], [command], [info] = root.glob("ptdecode/*.so"), root.glob("*.data/data/bin/*"), root.glob("*.dist-info")
    shutil.copy(program, command)
    output_of("strip", module)

    libraries = libraries_for(module, MANYLINUX, scratch)
    (module.parent / "libs").mkdir()
    for name, path in libraries.items():
        copy = shutil.copyfile(path, module.parent / "libs" / (WHEEL_PREFIX + name))
        output_of("patchelf", "--set-soname", copy.name, copy)
        link_to_carried(copy, "$ORIGIN")
    link_to_carried(module, "$ORIGIN/libs")

    with zipfile.ZipFile(program) as archive:
        in_program = [name.removeprefix("lib/") for name in archive.namelist() if name.startswith("lib/lib")]
    for name, text in licences({*BUILT_IN, "pybind11-dev", *map(package_of, [*libraries, *in_program])}).items():
        (info / "licences" / name).parent.mkdir(parents=True, exist_ok=True)
        (info / "licences" / name).write_bytes(text)

    glibc = platform.libc_ver()[1].replace(".", "_")
    (info / "WHEEL").write_text((info / "WHEEL").read_text().replace("-linux_", f"-manylinux_{glibc}_"))
    output_of(sys.executable, "-m", "wheel", "pack", root, "--dest-dir", program.parent)


def main(build: str, wheel: str, output: str) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        make_one_file(Path(build, "tools/one_file"), Path(output, "ptdecode"), Path(scratch))
        make_wheel(Path(wheel), Path(output, "ptdecode"), Path(scratch))


if __name__ == "__main__":
    if len(sys.argv) != 4:
        sys.exit(__doc__)
    main(*sys.argv[1:])
