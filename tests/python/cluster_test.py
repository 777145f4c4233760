"""A scheduler and two workers on loopback, each worker a process of its own."""
import os
import shutil
import signal

import pytest
from distributed import Client, LocalCluster, WorkerPlugin

import ptdecode
import ptdecode.cluster

CASES = ["pt-multi", "pt-nopie", "pt-cpu", "pt-cyc", "pt-thread", "pt-raytrace", "pt-stacks", "pt-attach", "pt-pipe",
         "pt-zstd", "pt-deferred", "pt-i386", "pt-tsx", "pt-overflow", "bts-thread", "bts-raytrace", "etm4-cpu",
         "etm4-thread", "etm4-raytrace", "ete-trbe"]


@pytest.fixture
def client(tmp_path):
    with LocalCluster(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None,
                      scheduler_kwargs={"dashboard_address": "127.0.0.1:0"}, worker_dashboard_address="127.0.0.1:0",
                      local_directory=str(tmp_path / "dask")) as cluster, Client(cluster) as client:
        yield client


def test_a_killed_worker_and_bad_files_change_nothing(corpus, client, tmp_path):
    class Killer(WorkerPlugin):
        """The first worker to start its fourth recording dies, and takes the results that it holds along."""
        started = 0

        def transition(self, key, start, finish, **_):
            if finish == "executing" and "count_file" in key:
                with open(tmp_path / "started", "a") as log:
                    print(key, file=log)
                self.started += 1
                if self.started == 4 and not os.path.exists(tmp_path / "killed"):
                    (tmp_path / "killed").touch(exist_ok=False)
                    os.kill(os.getpid(), signal.SIGKILL)

    paths = [corpus.path(case) for case in CASES]
    shutil.copy(paths[0], tmp_path / "copy.data")
    (tmp_path / "foreign.data").write_text("not a recording")
    extra = [tmp_path / name for name in ("copy.data", "foreign.data", "missing.data")]
    client.register_worker_plugin(Killer())
    result = ptdecode.cluster.count(client, [*paths, *extra, paths[1]], symfs=corpus.symfs)

    started = (tmp_path / "started").read_text().split()
    assert (tmp_path / "killed").exists() and len(started) > len(set(started)) == len(paths) + len(extra)
    result.counts.save(tmp_path / "sum")
    assert (tmp_path / "sum").read_bytes() == corpus.command("export", *paths, "--format=counts", "-o-")
    assert len(result.counts.recordings) == len(CASES)
    assert list(result.skipped) == [str(path) for path in extra[1:]]
    assert "not a perf.data" in result.skipped[str(extra[1])]
    assert "Overflow" in result.warnings[str(corpus.path("pt-overflow"))][0]

    assert ptdecode.cluster.count(client, []) == ptdecode.cluster.Result(ptdecode.Counts(), {}, {})


def test_calls_and_stacks_add_up_as_in_the_command(corpus, client, tmp_path):
    paths = [corpus.path(case) for case in ("pt-stacks-tail", "pt-stacks-plt", "pt-raytrace", "etm4-raytrace")]
    shutil.copy(paths[0], tmp_path / "copy.data")
    extra = [tmp_path / "copy.data", tmp_path / "missing.data"]
    result = ptdecode.cluster.profile(client, [*paths, *extra], inline=True, symfs=corpus.symfs)

    assert list(result.skipped) == [str(extra[1])]
    result.profile.save(tmp_path / "sum")
    assert (tmp_path / "sum").read_bytes() == corpus.command("export", *paths, "--format=stacks", "--inline", "-o-")
    assert ptdecode.StackProfile.load(tmp_path / "sum") == result.profile
    result.profile.export("folded", tmp_path / "folded")
    assert (tmp_path / "folded").read_bytes() == corpus.command("export", tmp_path / "sum", "--format=folded", "-o-")
    instructions = sum(row["instructions"] for row in result.profile.calls())
    assert instructions == sum(row["weight"] for row in result.profile.stacks()) > 0
