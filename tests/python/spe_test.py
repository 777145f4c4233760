"""Simulated Arm SPE recordings, against their truth and against perf."""
import collections
import csv
import json
import re
import sqlite3
import subprocess

import numpy
import pytest
from conftest import Corpus

import ptdecode

CASES = (Corpus.build / "corpus/sampled-cases.txt").read_text().split()
Row = collections.namedtuple("Row", "tid cpu time pc kind events total issue translation target data source previous")
HEX = ("pc", "events", "target", "data", "previous")


def true_rows(corpus, case):
    def value(name, word):
        return word if name in ("kind", "source") else int(word, 16 if name in HEX else 10)
    lines = corpus.path(case).with_name("operations.txt").read_text().splitlines()
    return [Row(*map(value, Row._fields, line.split())) for line in lines]


def row_of(sample):
    o = sample.operation
    return Row(sample.tid, sample.cpu, sample.time, sample.ip, ptdecode.OperationKind(o.kind).name.lower(), o.events,
               o.total_latency, o.issue_latency, o.translation_latency, o.target, o.data_address,
               ptdecode.Source(o.source).name.lower(), o.previous_target)


def run(corpus, tool, command, case, *options):
    program = "perf" if tool == "perf" else corpus.build / "ptdecode"
    return subprocess.run([program, command, "-f", "-i", corpus.path(case), "--symfs", corpus.symfs, *options],
                          capture_output=True, text=True)


def output(corpus, tool, command, case, *options):
    done = run(corpus, tool, command, case, *options)
    assert done.returncode == 0, done.stderr
    return done.stdout


def assert_like_perf(ours, perfs):
    """perf misnames PLT stubs, so there only the words before and after the symbol must agree."""
    assert len(ours) == len(perfs) > 100
    for our, perf in zip(ours, perfs):
        pattern = ".+".join(map(re.escape, re.split(r"\S+@plt\S*", our))) if our != perf else ""
        assert our == perf or re.fullmatch(pattern, perf)


@pytest.mark.parametrize("case", CASES)
def test_operations_are_the_true_ones(corpus, case):
    trace, truth, summary = corpus.open(case), true_rows(corpus, case), corpus.truth(case)
    samples = list(trace.samples("i1i"))
    assert len(samples) > 2000
    if summary["per_thread"]:
        truth = [row._replace(cpu=-1) for row in truth]
    if summary["per_thread"] or case == "spe-untimed":
        truth = [row._replace(time=0) for row in truth]
    queue = (lambda row: row.tid) if summary["per_thread"] else (lambda row: row.cpu)
    assert sorted(map(row_of, samples), key=queue) == sorted(truth, key=queue)
    assert [sample.time for sample in samples] == sorted(sample.time for sample in samples)
    assert all(trace.locate(space, ip).binary for space, ip in {(sample.space, sample.ip) for sample in samples})

    health, losses = trace.check(verify=True), summary["events"].get("truncations", 0)
    assert (health["recording"]["format"], health["operations"]) == ("arm_spe", len(truth))
    assert [(error["code"], error["count"]) for error in health["errors"]] == [(8, losses)] * (case == "spe-lost")
    assert health["ok"] == (case != "spe-lost")
    assert any("dropped samples" in line for line in trace.warnings) == (case == "spe-lost")


@pytest.mark.parametrize("case", [case for case in CASES if not Corpus().truth(case)["perf_differs"]])
def test_script_prints_what_perf_does(corpus, case):
    """Equal times on two cpus, and threads without time, may come in another order."""
    def by_queue(text):
        return sorted(text.splitlines(), key=lambda line: line.split()[column])
    column = 1 if corpus.truth(case)["per_thread"] else 2
    for options in [], ["--itrace=Mb", "-F", "+addr,+weight,+flags"]:
        assert_like_perf(*(by_queue(output(corpus, tool, "script", case, *options)) for tool in ("ours", "perf")))


@pytest.mark.parametrize("options", ["--itrace=i3i --ns", "--itrace=M -F +data_src,+addr,+phys_addr"])
def test_script_options_are_perfs(corpus, options):
    assert_like_perf(*(output(corpus, tool, "script", "spe-solo", *options.split()).splitlines()
                       for tool in ("ours", "perf")))


def test_report_prints_what_perf_does(corpus):
    def lines(tool, *options):
        text = output(corpus, tool, "report", "spe-solo", "--stdio", *options)
        return [line.rstrip() for line in text.splitlines() if line.strip("# ") and "(Tip" not in line]
    assert lines("ours", "--sort", "comm,dso") == lines("perf", "--sort", "comm,dso")
    assert {line for line in lines("ours") if "@plt" not in line} <= set(lines("perf"))


def test_perf_reads_what_inject_writes(corpus, tmp_path):
    output(corpus, "ours", "inject", "spe-solo", "--itrace=M", "-o", tmp_path / "samples.data")
    fields = "hw:tid,time,ip,addr,weight,data_src"
    read = subprocess.check_output(["perf", "script", "-f", "-i", tmp_path / "samples.data", "-F", fields], text=True)
    assert_like_perf(output(corpus, "ours", "script", "spe-solo", "--itrace=M", "-F", fields).splitlines(),
                     read.splitlines())


@pytest.mark.parametrize("command", ["script", "script --itrace=i7iM", "report", "report --operations"])
def test_threads_make_no_difference(corpus, command):
    name, *options = command.split()
    one, three = (output(corpus, "ours", name, "spe-version2", *options, "--jobs", jobs) for jobs in "13")
    assert one.splitlines() == three.splitlines() != []


def test_a_time_and_a_cut_select_what_a_whole_run_has(corpus, tmp_path):
    whole = list(map(row_of, corpus.open("spe-switches").samples("i1i")))
    first, last = whole[len(whole) // 2].time, whole[len(whole) * 2 // 3].time
    wanted, only = [row for row in whole if first <= row.time <= last], ptdecode.Filter(times=[(first, last)])
    assert list(map(row_of, corpus.open("spe-switches").samples("i1i", only=only))) == wanted

    span = ",".join(f"{time // 10**9}.{time % 10**9:09}" for time in (first, last))
    output(corpus, "ours", "cut", "spe-switches", "--time", span, "-o", tmp_path / "piece")
    piece = ptdecode.open(tmp_path / "piece")
    assert list(map(row_of, piece.samples("i1i", only=only))) == wanted
    assert piece.check()["ok"] and piece.check()["operations"] < len(whole) / 2


def figures_of(rows):
    loads = [row for row in rows if row.kind == "load"]
    return {"samples": len(rows), "total_latency": sum(row.total for row in rows),
            "issue_latency": sum(row.issue for row in rows),
            "translation_latency": sum(row.translation for row in rows), "loads": len(loads),
            "loads_dram": sum(row.source == "dram" for row in loads),
            "stores": sum(row.kind == "store" for row in rows),
            "branches": sum(row.kind == "branch" for row in rows),
            "mispredictions": sum(row.events >> 7 & 1 for row in rows)}


@pytest.mark.parametrize("key, value_of", [
    ("address", lambda row: hex(row.pc)), ("data_line", lambda row: row.data and hex(row.data & ~63)),
    ("data_page", lambda row: row.data and hex(row.data & ~4095)), ("operation", lambda row: row.kind),
    ("data_address", lambda row: row.data and hex(row.data)),
    ("source", lambda row: row.kind == "load" and row.source)])
def test_report_adds_operations_up(corpus, key, value_of):
    groups = collections.defaultdict(list)
    for row in filter(value_of, true_rows(corpus, "spe-cpu")):
        groups[value_of(row)].append(row)
    table = corpus.open("spe-cpu").report(sort=[key], operations=True)
    assert {row[key]: {name: row[name] for name in figures_of([])} for row in table} == {
        value: figures_of(rows) for value, rows in groups.items()}
    assert [row["total_latency"] for row in table] == sorted((row["period"] for row in table), reverse=True)


def test_report_shows_means_and_shares(corpus):
    want = figures_of([row for row in true_rows(corpus, "spe-solo") if row.kind == "load"])
    lines = output(corpus, "ours", "report", "spe-solo", "--sort", "operation").splitlines()
    headings = next(line for line in lines if "Overhead" in line).split()[1:]
    shown = dict(zip(headings, next(line for line in lines if "load" in line).split(), strict=True))
    assert shown["Latency"] == f"{want['total_latency'] / want['samples']:.1f}"
    assert (shown["Loads"], shown["Mispred"]) == (str(want["loads"]), "-") and int(shown["L1"][:-1]) > 80
    rows = csv.DictReader(output(corpus, "ours", "report", "spe-solo", "--operations", "--format=csv").splitlines())
    assert sum(int(row["loads"]) for row in rows) == want["loads"]


def test_annotate_adds_operations_up_by_instruction_and_cache_line(corpus):
    def figures(member):
        return {name: member["operations"][name] for name in figures_of([])}

    trace, truth = corpus.open("spe-solo"), true_rows(corpus, "spe-solo")
    document = json.loads(output(corpus, "ours", "annotate", "spe-solo", "--format", "json"))
    assert document["sampled"] and figures(document) == figures_of(truth)
    hottest = next(row for row in trace.report(sort=["sym"], operations=True) if row["symbol"])
    function = json.loads(output(corpus, "ours", "annotate", "spe-solo", "--format", "json", "--function",
                                 hottest["symbol"]))["functions"][0]
    assert figures(function).items() <= hottest.items()

    places = {sample.ip: trace.locate(sample.space, sample.ip) for sample in trace.samples("i1i")}
    own = [row for row in truth if places[row.pc].symbol == function["function"]]
    by_pc, by_data = collections.defaultdict(list), collections.defaultdict(list)
    for row in own:
        by_pc[row.pc].append(row)
        by_data[row.data & ~63].append(row)
    assert [figures(each) for each in function["code"] if each["count"]] == [
        figures_of(by_pc[pc]) for pc in sorted(by_pc)]
    assert sum(line["instructions"] for line in function["lines"]) == len(own)
    costliest = sorted((sum(row.total for row in rows) for line, rows in by_data.items() if line), reverse=True)
    assert [each["operations"]["total_latency"] for each in function["data"]] == costliest[:16] != []
    assert all(figures(each) == figures_of(by_data[int(each["address"], 16)]) for each in function["data"])

    text = output(corpus, "ours", "annotate", "spe-solo", "--function", function["function"])
    assert f"{len(own)} sampled operations" in text and "Mispred" in text and function["data"][0]["address"] in text


def test_json_sqlite_and_arrays_have_the_whole_record(corpus, tmp_path):
    trace = corpus.open("spe-solo")
    samples = list(trace.samples("i1i"))
    want = [(s.time, s.ip, trace.locate(s.space, s.ip).symbol, s.operation.issue_latency, s.operation.data_address,
             s.operation.events >> 3 & 1) for s in samples]

    lines = output(corpus, "ours", "script", "spe-solo", "--itrace=i1i", "--format=jsonl").splitlines()[1:]
    assert want == [(r["time"], int(r["ip"]["address"], 16), r["ip"].get("sym", ""), o["issue_latency"],
                     int(o.get("data_address", "0"), 16), "l1d_miss" in o["events"])
                    for r in map(json.loads, lines) for o in [r["operation"]]]

    output(corpus, "ours", "export", "spe-solo", "-o", tmp_path / "spe.sqlite")
    assert want == sqlite3.connect(tmp_path / "spe.sqlite").execute(
        "SELECT time, pc, coalesce(function, ''), issue_latency, coalesce(data_address, 0), l1d_miss "
        "FROM operations").fetchall()

    names = [f"operation.{name}" for name in ptdecode.Operation._fields]
    batches = list(trace.batches("i1i", columns=names))
    columns = [numpy.concatenate([batch[name] for batch in batches]).tolist() for name in names]
    assert list(zip(*columns)) == [sample.operation for sample in samples]


def test_sampling_every_branch_gives_the_exact_profile(corpus):
    def profile(case, form):
        text = output(corpus, "ours", "export", case, "--format", form, "-o", "-",
                      "--binary", corpus.symfs / "opt/demo/raytrace-a64")
        return [line.split() for line in text.splitlines()]

    def counts(case):
        instructions, branches = collections.Counter(), collections.Counter()
        for letter, first, last, count, *_ in profile(case, "bolt"):
            if letter != "B":
                instructions.update(dict.fromkeys(range(int(first, 16), int(last, 16) + 4, 4), int(count)))
            elif int(last, 16) != int(first, 16) + 4:
                branches[first, last] += int(count)
        return instructions, branches

    (exact, exact_branches), (sampled, sampled_branches) = counts("etm4-raytrace"), counts("spe-branches")
    assert sampled_branches == exact_branches
    # No branch comes before the program's first block, and its last one ends in a system call.
    assert (exact - sampled).total() + (sampled - exact).total() < 30 < len(exact)
    assert sum(int(line[4]) for line in profile("spe-branches", "bolt") if line[0] == "B") == figures_of(
        true_rows(corpus, "spe-branches"))["mispredictions"] > 0
    assert len(profile("spe-branches", "llvm")) == len(profile("spe-branches", "autofdo")) - 1 > 20


@pytest.mark.parametrize("command", ["calls", "script --call-trace", "export --format folded -o -",
                                     "export --format perfetto -o -", "export --format lcov -o -",
                                     "export --format counts -o -"])
def test_what_needs_a_flow_says_that_there_is_none(corpus, command):
    name, *options = command.split()
    done = run(corpus, "ours", name, "spe-solo", *options)
    assert (done.returncode, done.stdout) == (2, "") and "Arm SPE" in done.stderr and "no control flow" in done.stderr


def test_samples_and_traces_do_not_mix(corpus):
    with pytest.raises(ptdecode.CannotAnswer, match="exact"):
        ptdecode.merge([corpus.open("spe-branches").counts(), corpus.open("etm4-raytrace").counts()])
    with pytest.raises(ptdecode.CannotAnswer, match="only Arm SPE"):
        corpus.open("etm4-raytrace").report(operations=True)


def test_dump_lists_the_packets(corpus):
    text, truth = output(corpus, "ours", "dump", "spe-solo", "--packets"), true_rows(corpus, "spe-solo")
    assert text.count("  pc 0x") == text.count("  timestamp ") == len(truth) and "bad packet" not in text
