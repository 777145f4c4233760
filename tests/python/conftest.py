import json
import os
import subprocess
from pathlib import Path

import pytest

import ptdecode


class Corpus:
    build = Path(os.environ["PTDECODE_BUILD"])
    symfs = build / "corpus/symfs"

    def path(self, case):
        return self.build / "corpus" / case / "perf.data"

    def open(self, case):
        return ptdecode.open(self.path(case), symfs=self.symfs)

    def truth(self, case):
        return json.loads(self.path(case).with_name("truth.json").read_text())

    def command(self, *arguments):
        return subprocess.check_output([self.build / "ptdecode", *arguments, "--symfs", self.symfs])


@pytest.fixture
def corpus():
    return Corpus()
