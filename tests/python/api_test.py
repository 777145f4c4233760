import json
import os
import pickle
import re
import sys
import threading
from pathlib import Path

import numpy
import pandas
import pytest

import ptdecode


@pytest.mark.parametrize("case", ["pt-raytrace", "bts-raytrace", "etm4-raytrace"])
def test_samples_are_those_of_script(corpus, case):
    lines = corpus.command("script", corpus.path(case), "--itrace=b", "--format=jsonl").splitlines()
    records = [record for record in map(json.loads, lines) if record.get("type") == "sample"]
    trace = corpus.open(case)
    samples = list(trace.samples(itrace="b"))
    assert len(samples) == len(records) > 1000
    for sample, record in zip(samples, records):
        assert (sample.kind, sample.comm, sample.tid, sample.time, sample.event) == (
            ptdecode.Kind.BRANCH, record["comm"], record["tid"], record.get("time", 0), record["event"])
        assert (sample.ip, sample.target) == (int(record["ip"]["address"], 16), int(record["addr"]["address"], 16))
        assert bool(sample.flags & ptdecode.Flag.CALL) == ("c" in record["flags"])
        assert trace.locate(sample.space, sample.ip).symbol == record["ip"].get("sym", "")


@pytest.mark.parametrize("size", [1000, 1 << 16])
def test_batches_hold_the_same_and_can_be_kept(corpus, size):
    trace = corpus.open("pt-ptwrite")
    samples = list(trace.samples("bwi50i"))
    batches = list(trace.batches("bwi50i", size=size))
    assert [len(batch["ip"]) for batch in batches[:-1]] == [size] * ((len(samples) - 1) // size)
    assert list(batches[0]) == list(ptdecode.Sample._fields[:12])
    for name in batches[0]:
        assert numpy.concatenate([batch[name] for batch in batches]).tolist() == [getattr(s, name) for s in samples]
    printed = re.findall(rb"payload: (\w+)", corpus.command("script", corpus.path("pt-ptwrite"), "--itrace=w"))
    assert [s.payload for s in samples if s.kind == ptdecode.Kind.PTWRITE] == [int(word, 16) for word in printed] != []
    assert list(next(trace.batches(columns=["tid", "ip"]))) == ["tid", "ip"]


def test_stacks_lines_and_filters(corpus):
    trace = corpus.open("pt-raytrace")
    samples = list(trace.samples("i100igl4"))
    sample = max(samples, key=lambda each: len(each.call_chain))
    assert sample.call_chain[0] == sample.ip and len(sample.branch_stack) == 4
    assert "main" in [trace.locate(sample.space, address).symbol for address in sample.call_chain]
    assert trace.lines(sample.space, sample.ip)[-1].file.endswith("raytrace.c")
    first, last = samples[10].time, samples[200].time
    only = ptdecode.Filter(times=[(first, last)], symbols=[trace.locate(samples[50].space, samples[50].ip).symbol])
    assert list(trace.samples("i100igl4", only=only)) == [
        s for s in samples if first <= s.time <= last and trace.locate(s.space, s.ip).symbol in only.symbols]


@pytest.mark.parametrize("case", ["pt-multi", "etm4-cpu"])
def test_tables_go_into_pandas_and_add_up(corpus, case):
    trace, instructions = corpus.open(case), corpus.truth(case)["instructions"]
    assert pandas.DataFrame(trace.report("i1i", sort=["dso", "sym"]))["period"].sum() == instructions
    assert pandas.DataFrame(trace.calls())["instructions"].sum() == instructions
    assert pandas.DataFrame(trace.stacks())["weight"].sum() == instructions
    assert trace.check()["instructions"] == instructions
    branches = pandas.DataFrame(trace.counts().branches())
    returns = sum(s.flags == ptdecode.Flag.BRANCH | ptdecode.Flag.RETURN for s in trace.samples("r"))
    assert branches[(branches["kind"] == "return") & (branches["from"] != -1)]["count"].sum() >= returns > 0


def test_counts_merge_save_and_export_as_the_command_does(corpus, tmp_path):
    paths = [corpus.path(case) for case in ("pt-nopie", "pt-cpu")]
    parts = [ptdecode.open(path, symfs=corpus.symfs).counts() for path in paths]
    total = ptdecode.merge([*parts, parts[0]])
    assert total == ptdecode.merge(parts[::-1]) == pickle.loads(pickle.dumps(total)) != parts[0]
    assert len(total.recordings) == 2 and len(total.ranges()) > len(parts[0].ranges()) > 0
    total.save(tmp_path / "sum")
    assert (tmp_path / "sum").read_bytes() == corpus.command("export", *paths, "--format=counts", "-o-")
    binary = corpus.symfs / "opt/demo/worker-nopie"
    for name in ("bolt", "llvm", "autofdo"):
        ptdecode.Counts.load(tmp_path / "sum").export(name, binary, tmp_path / name)
        expected = corpus.command("export", *paths, "--format", name, "--binary", binary, "-o-")
        assert (tmp_path / name).read_bytes() == expected
    with pytest.raises(ptdecode.Error, match="raytrace"):
        total.export("bolt", corpus.symfs / "opt/demo/raytrace", tmp_path / "never")
    assert not (tmp_path / "never").exists()


def test_failures_name_their_cause(corpus, tmp_path):
    odd = tmp_path / os.fsdecode(b"caf\xe9")
    with pytest.raises(ptdecode.BadInput, match=re.escape(f"{odd}: No such file")):
        ptdecode.open(odd)
    trace = ptdecode.open(corpus.path("pt-raytrace"), symfs=tmp_path)
    with pytest.raises(ptdecode.BadOption, match="itrace"):
        trace.samples("?")
    with pytest.raises(ValueError, match="columns"):
        trace.batches(columns=["comm"])
    with pytest.raises(TypeError, match="list"):
        trace.calls(only=ptdecode.Filter(symbols="main"))
    assert {sample.event for sample in trace.samples("e")} == {"Failed to get instruction"}
    assert any("/opt/demo/raytrace" in line for line in trace.warnings)
    assert [(each.kind, each.is_loss, each.binary) for each in trace.troubles] == [
        (ptdecode.TroubleKind.GAP, True, ""), (ptdecode.TroubleKind.BINARY, False, "/opt/demo/raytrace")]
    assert issubclass(ptdecode.BadInput, ptdecode.Error)


def test_iterators_outlast_a_closed_trace(corpus):
    with corpus.open("pt-raytrace") as trace:
        samples = trace.samples("i1i")
    assert sum(1 for _ in samples) == corpus.truth("pt-raytrace")["instructions"]
    with pytest.raises(ValueError, match="closed"):
        trace.calls()


def test_other_threads_run_while_it_decodes(corpus):
    trace, started, order = corpus.open("pt-multi"), threading.Event(), []
    thread = threading.Thread(target=lambda: (started.wait(), order.append("other")))
    thread.start()
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1000)  # so the GIL changes hands only when it is given up
    try:
        started.set()
        for _ in range(1000):
            if not order:
                trace.counts()
        order.append("decoded")
    finally:
        sys.setswitchinterval(interval)
    thread.join()
    assert order == ["other", "decoded"]


def test_the_stub_and_the_constants_follow_the_library():
    stub = Path(ptdecode.__file__).with_name("_core.pyi").read_text()
    for name, body in re.findall(r"^class (\w+):\n((?:(?: .*)?\n)+)", stub, re.MULTILINE):
        methods = {method for method in vars(getattr(ptdecode._core, name)) if not method.startswith("_")}
        assert set(re.findall(r"def ([a-z]\w*)", body)) == methods
    header = (Path(__file__).parents[2] / "include/ptdecode/c_api.h").read_text()
    assert re.findall(r"PTDECODE_SAMPLE_(\w+)", header) == [kind.name for kind in sorted(ptdecode.Kind)]
    assert {name: 1 << int(bit) for name, bit in re.findall(r"PTDECODE_FLAG_(\w+) = 1 << (\d+)", header)} == {
        flag.name: flag.value for flag in ptdecode.Flag}


def test_call_events_nest_and_agree_with_the_columns(corpus):
    trace = corpus.open("etm4-service")
    stack, calls = [], []
    for event in trace.call_events():
        if event.enters:
            stack.append(event)
        elif (start := stack.pop()).function == "kv::handle_request":
            calls.append((start.time, event.time - start.time, event.instructions - start.instructions))
    assert not stack and len(calls) == 500
    assert any(event.flags & ptdecode.CallFlag.INLINED for event in trace.call_events(inline=True))

    frame = pandas.DataFrame(trace.call_columns())
    assert list(frame.serial) == list(range(1, len(frame) + 1))
    requests = frame[frame.function == "kv::handle_request"]
    assert list(zip(requests.start, requests.duration, requests.instructions)) == calls
    assert list(requests.number) == list(range(1, 501))
    assert set(frame.function[requests.parent_serial - 1]) == {"serve"}
    assert len(trace.call_columns(only=ptdecode.Filter(tids=[1]))["function"]) == 0
