"""Has CMake build the wheel's module and program. PTDECODE_BUILD may name a build folder to use for that."""
import os
import re
import subprocess
import sys
from pathlib import Path

import pybind11
from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext

ROOT = Path(__file__).resolve().parent


class CMakeBuild(build_ext):  # type: ignore[misc]
    def build_extension(self, extension: Extension) -> None:
        build = Path(os.environ.get("PTDECODE_BUILD", self.build_temp)).resolve()
        subprocess.run(["cmake", "-S", ROOT, "-B", build, "-DPTDECODE_PYTHON=ON",
                        f"-DPython3_EXECUTABLE={sys.executable}", f"-DCMAKE_INCLUDE_PATH={pybind11.get_include()}"],
                       check=True)
        subprocess.run(["cmake", "--build", build, "-j", str(len(os.sched_getaffinity(0))), "--target", "ptdecode",
                        "ptdecode_python"], check=True)
        module = Path(self.get_ext_fullpath(extension.name))
        module.parent.mkdir(parents=True, exist_ok=True)
        self.copy_file(str(build / "python/ptdecode" / module.name), str(module))
        self.distribution.data_files = [("bin", [str(build / "ptdecode")])]


setup(version=re.findall(r"project\(ptdecode VERSION (\S+)", (ROOT / "CMakeLists.txt").read_text())[0],
      ext_modules=[Extension("ptdecode._core", [])], cmdclass={"build_ext": CMakeBuild},
      options={"build": {"build_base": "build-wheel"}})
