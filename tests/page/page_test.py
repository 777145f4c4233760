"""Uses the HTML page in Chromium as a person would, and holds what it shows against the command line."""
import functools
import json
import os
import re
import shlex
import shutil
import subprocess
from collections import Counter
from pathlib import Path

import pytest

from browser import PAINTED, Browser

BUILD = Path(os.environ["PTDECODE_BUILD"])
ROOT = Path(__file__).resolve().parents[2]
SYMFS = ("--symfs", str(BUILD / "corpus/symfs"))
HANDLER = "kv::handle_request"
MARKUP = "</script><b>bold&amp</b>"


def recording(case):
    return str(BUILD / "corpus" / case / "perf.data")


@functools.cache
def ptdecode(*arguments):
    """From the root, to which the programs' source paths are relative."""
    return subprocess.run([BUILD / "ptdecode", *arguments], cwd=ROOT, check=True, capture_output=True, text=True).stdout


def answer(subcommand, case, *options):
    return json.loads(ptdecode(subcommand, recording(case), *SYMFS, "--format", "json", *options))


def exported(case, *options):
    return ptdecode("export", recording(case), *SYMFS, "--format", "html", "-o", "-", *options)


def folded(case, *options):
    lines = ptdecode("export", recording(case), *SYMFS, "--format", "folded", "-o", "-", *options).splitlines()
    return [(line.rpartition(" ")[0].split(";"), int(line.rpartition(" ")[2])) for line in lines]


def duration(ns):
    """As the page rounds: a half goes up."""
    if ns < 1000:
        return f"{ns} ns"
    scale, unit = (1e3, "µs") if ns < 999995 else (1e6, "ms")
    return f"{ns / scale * (1 + (ns * 8 % scale == 0) * 1e-12):.2f} {unit}"


def table_row(function):
    spread = [duration(function[key]) if function["whole_calls"] else "–" for key in ("median", "p99", "max")]
    return [*(f"{function[key]:,}" for key in ("calls", "total_instructions", "instructions")), *spread]


class Reader(Browser):
    def __init__(self, folder):
        super().__init__()
        self.folder = folder

    def show(self, html, fragment=""):
        page = self.folder / f"{self.sent}.html"
        page.write_text(html)
        self.open(page, fragment)

    def fragment(self):
        return self.run("location.hash")

    def search(self, text):
        self.click("#search")
        self.press(*text)

    def rows(self):
        """By the full name and the binary, which are the tooltip."""
        names = self.run("[...document.querySelectorAll('#functions .name')].map(each => each.title)")
        return dict(zip(names, (cells[1:7] for cells in self.cells("#functions"))))

    def assert_table_is(self, profile):
        expected = {f"{each['function']} ({each['binary']})": table_row(each) for each in profile["functions"]}
        rows = self.rows()
        assert len(rows) == min(len(expected), 50)
        assert rows == {name: expected.get(name) for name in rows}
        assert self.texts("#facts b")[0] == f"{profile['instructions']:,}"

    def click_frame(self, row, share):
        box = self.box("#flame")
        self.click_at(box["x"] + share * box["width"], box["y"] + 20 * row + 9)

    def lit_pixels(self, variable):
        """How much of the graph has this colour of the style sheet."""
        return self.run(f"""{{
            const canvas = document.getElementById('flame');
            const colour = getComputedStyle(canvas).getPropertyValue('{variable}').slice(1);
            const wanted = parseInt('ff' + colour.match(/../g).reverse().join(''), 16);
            const pixels = canvas.getContext('2d').getImageData(0, 0, canvas.width, canvas.height).data;
            new Uint32Array(pixels.buffer).filter(pixel => pixel === wanted).length; }}""")

    def command(self, selector):
        """Runs the last command that the page gives there."""
        return ptdecode(*shlex.split(self.texts(selector + " .command")[-1])[1:])

    def tab_to(self, text):
        for _ in range(200):
            self.press("Tab")
            if self.run("document.activeElement.id || document.activeElement.textContent").startswith(text):
                return
        pytest.fail(f"Tab does not reach {text}")


@pytest.fixture(scope="module")
def page(tmp_path_factory):
    reader = Reader(tmp_path_factory.mktemp("pages"))
    yield reader
    reader.close()


def test_the_slowest_bar_gives_the_slow_calls_and_their_cause(page):
    page.show(exported("pt-service"))
    page.assert_table_is(answer("calls", "pt-service"))
    page.search("handle_req")
    page.press("Enter")
    limit = re.fullmatch(r"Why (\d+) calls took more than (\d+) ns", page.text("#why h3"))
    profile = answer("calls", "pt-service", "--function", HANDLER, "--slower-than", limit[2] + "ns")
    causes = profile["explanation"]["causes"]
    assert int(limit[1]) == profile["explanation"]["slow_calls"]
    assert [row[:2] for row in page.cells("#causes")] == [[str(cause["calls"]), "+" + duration(cause["extra"])]
                                                          for cause in causes[:6]]
    buckets = [calls for _, _, calls in profile["functions"][0]["histogram"] if calls]
    assert page.texts(".bar b") == [str(calls) for calls in buckets]
    heights = page.run("[...document.querySelectorAll('.bar i')].map(bar => bar.getBoundingClientRect().height)")
    assert [height for _, height in sorted(zip(buckets, heights))] == sorted(heights)
    assert len(page.texts(".tick")) >= 4 and page.texts(".level") == ["1", "10", "100"]

    page.click("button.bar", index=-1)
    slowest, typical = profile["slowest"][0], profile["typical"]
    assert page.text("#why h3").startswith(f"{buckets[-1]} call")
    calls, _, cause = page.cells("#causes")[0]
    assert calls == str(buckets[-1]) and cause.startswith("blocked in") and "wait_for_disk service.cpp:" in cause
    assert page.texts("figcaption b") == [f"Slow call #{slowest['id'].split('#')[1]}", duration(slowest["duration"]),
                                          f"Typical call #{typical['id'].split('#')[1]}", duration(typical["duration"])]
    slices = page.run("[...document.querySelectorAll('.lane:first-child .slice')].map(slice => slice.title)")
    assert any(title.startswith(f"[off cpu]: {duration(slowest['off_cpu'])}") for title in slices)
    assert "wait_for_disk" in page.command("#timelines")


def test_inlined_frames_come_and_go(page):
    page.show(exported("pt-service"))
    page.click(".toggle")
    page.assert_table_is(answer("calls", "pt-service", "--inline"))
    page.search("legacy_hash")
    assert len(page.rows()) == 1 and page.lit_pixels("--match") > 0
    page.click(".toggle")
    assert page.rows() == {} and page.lit_pixels("--match") == 0


@pytest.mark.parametrize("width", [1440, 390])
def test_long_names_leave_the_numbers_in_view(page, width):
    page.resize(width, 900)
    page.show(exported("pt-service", "--inline"))
    page.search("introsort")
    page.click("#functions .name")
    name, = (each["function"] for each in answer("calls", "pt-service")["functions"] if "introsort" in each["function"])
    assert len(name) > 70 and page.text("#panel .top code") == name
    assert page.run("document.documentElement.scrollWidth") <= width
    assert page.box("#lines td:last-child")["right"] <= page.box("#lines")["right"]
    page.resize(1440, 1000)


def test_lines_follow_the_search_and_the_zoom(page):
    page.show(exported("pt-service"))
    own, = (each["instructions"] for each in answer("calls", "pt-service")["functions"] if "walk" in each["function"])
    assert len({row[1] for row in page.cells("#lines")}) > 1
    page.search("walk_tree")
    lines = page.cells("#lines")
    assert {row[1] for row in lines} == {"kv::walk_tree"}
    assert sum(int(row[2].replace(",", "")) for row in lines) == own
    page.press("Enter")
    page.click("#panel button", "Zoom to")
    page.search(["Escape"])
    assert "search" not in page.fragment() and page.cells("#lines") == lines


def test_markup_in_a_name_stays_text(page):
    page.show(exported("pt-stacks-names"))
    page.search("<b>bold")
    page.click("#functions .name")
    assert page.text("#panel h2") == MARKUP
    assert page.run("[...document.querySelectorAll('b')].every(each => each.textContent !== 'bold&')")
    assert page.texts("#callers .name") == ["run_names"] and page.texts("#callees .name") == ["spin"]
    page.show(exported("pt-stacks-names"), page.fragment())
    assert page.text("#panel h2") == MARKUP
    page.click("#panel button", "Zoom to")
    assert page.text("#flame-detail b").startswith(MARKUP)


def test_every_row_lights_its_frames_and_has_its_callers(page):
    page.show(exported("pt-multi"))
    page.click("#functions th button", "Self")
    page.click("#functions th button", "Self")  # the narrowest first
    stacks = folded("pt-multi")
    for index in (20, 35, 49):
        page.click("#functions .name", index=index)
        assert page.lit_pixels("--accent") > 0
        assert len(page.texts("#functions [aria-current]")) == 1
    page.search("malloc")
    page.click("#functions .name", "malloclibc")
    callers = Counter()
    for stack, count in stacks:
        callers.update({caller: count for caller, callee in zip(stack, stack[1:]) if callee == "malloc"})
    shown = Counter()  # folded stacks do not tell binaries apart
    names = page.run("[...document.querySelectorAll('#callers .name')].map(each => each.firstChild.textContent)")
    for name, count in zip(names, page.texts("#callers li > span")):
        shown[name] += int(count.replace(",", ""))
    assert shown == callers


def test_the_bottom_up_graph_has_self_and_then_callers(page):
    page.show(exported("pt-raytrace"))
    own, through = Counter(), Counter()
    for stack, count in folded("pt-raytrace"):
        own[stack[-1]] += count
        through[tuple(stack[-2:])] += count
    hottest, count = own.most_common(1)[0]
    caller = max((pair for pair in through if pair[-1] == hottest), key=through.get)
    page.click(".switch button", "Bottom-up")
    page.click_frame(1, 0.01)
    assert re.match(f"{hottest} .*Self {count:,} instructions", page.text("#flame-detail"))
    page.click_frame(2, 0.01)
    assert re.match(f"{caller[0]} \\D*{through[caller]:,} instructions", page.text("#flame-detail"))


def test_each_thread_and_process_can_be_chosen(page):
    page.show(exported("pt-multi"))
    truth = json.loads(Path(recording("pt-multi")).with_name("truth.json").read_text())
    profile = answer("calls", "pt-multi")
    time = sum(profile[key] for key in ("duration", "untraced", "off_cpu", "lost"))
    assert page.texts("#facts b")[2:] == [str(len(truth["threads"])), duration(time)]
    assert time >= max(each["total"] for each in profile["functions"])
    choices = page.run("[...document.querySelectorAll('#threads option')].map(each => each.value)")[1:]
    assert {key for key in choices if key[0] == "t"} == {f"t{thread['tid']}" for thread in truth["threads"]}
    assert any(key[0] == "p" for key in choices)
    page.tab_to("threads")
    for key in choices:
        page.press("ArrowDown")
        page.assert_table_is(answer("calls", "pt-multi", f"--{key[0]}id", key[1:]))


def test_a_page_of_one_thread_says_so(page):
    tid = str(json.loads(Path(recording("pt-multi")).with_name("truth.json").read_text())["threads"][1]["tid"])
    page.show(exported("pt-multi", "--tid", tid))
    assert page.text(".tag.scope") == f"only --tid {tid}" and page.texts("#facts b")[2] == "1"
    page.assert_table_is(answer("calls", "pt-multi", "--tid", tid))


@pytest.mark.parametrize("case, remedy", [("pt-overflow", "--filter"), ("pt-lost", "-m 8M,128M")])
def test_an_incomplete_trace_is_warned_of_on_top(page, case, remedy):
    page.show(exported(case))
    check = subprocess.run([BUILD / "ptdecode", "check", recording(case), *SYMFS, "--json"], capture_output=True)
    error, = json.loads(check.stdout)["errors"]
    first = page.texts(".warning li")[0]
    assert first.startswith(f"{error['count']} x \"{error['message']}\"") and remedy in first
    assert "incomplete" in page.text(".warning h2") and "incomplete" in page.texts(".tag")
    assert page.box(".warning")["bottom"] < page.box("#flame")["top"]


def test_missing_binaries_come_first(page, tmp_path):
    missing = shutil.ignore_patterns("libfirst.so", "libsecond.so", "raytrace")
    shutil.copytree(SYMFS[1], tmp_path / "symfs", ignore=missing)
    options = ("--symfs", str(tmp_path / "symfs"), "--format", "html", "-o", "-")
    page.show(ptdecode("export", recording("pt-multi"), *options))
    assert re.fullmatch(r"\d+ binaries are missing .*, so the trace is incomplete.*", page.text(".warning h2"))
    page.show(ptdecode("export", "testdata/demo/perf.data", *options))
    assert re.fullmatch("1 binary is missing .*, so nothing of the trace could be shown", page.text(".warning h2"))
    assert re.match(r"/opt/demo/raytrace: .*Remedy: .*--symfs", page.texts(".warning li")[0])
    assert page.texts("#facts b")[0] == "0" and "line tables" not in page.run("document.body.innerText")


def test_a_view_is_restored_from_its_url_and_back_undoes_a_step(page):
    def view():
        return page.text("header, main"), page.run("document.getElementById('flame').toDataURL()")

    page.show(exported("pt-service"))
    start = view()
    page.click(".switch button", "Time")
    page.search("kv::")
    searched = view()
    page.click("#functions th button", "p99")
    page.click("#functions .name", HANDLER)
    page.click("#panel button", "Zoom to")
    page.click("button.bar", index=-2)
    page.run(PAINTED)
    end, fragment = view(), page.fragment()
    for _ in range(4):
        page.back()
    assert view() == searched
    page.back()
    page.back()
    assert view() == start
    page.show(exported("pt-service"), fragment)
    assert view() == end and page.run("document.getElementById('search').value") == "kv::"
    page.show(exported("pt-service"), "#zoom=1e9&sort=x&page=-3&threads=t0&function=nobody&bar=x&run=old&weight=%")
    page.assert_table_is(answer("calls", "pt-service"))


def test_the_keyboard_alone_zooms_sorts_and_chooses(page):
    page.show(exported("pt-raytrace"))
    profile = answer("calls", "pt-raytrace")
    page.tab_to("flame")
    page.press("Enter", "ArrowDown", "Enter")
    main = next(each for each in profile["functions"] if each["function"] == page.text("#panel h2"))
    assert f"Total {main['total_instructions']:,} instructions" in page.text("#flame-detail")
    assert "zoom=" in page.fragment()
    page.press("Escape")
    assert "zoom=" not in page.fragment()

    names = sorted(each["function"].lower() for each in profile["functions"])
    page.tab_to("Function")
    page.press("Enter")
    assert [name.rpartition(" (")[0].lower() for name in page.rows()] == names[:50]
    page.press("Enter")
    assert [name.rpartition(" (")[0].lower() for name in page.rows()] == names[::-1][:50]
    page.press("/", *"trace_ray")
    page.tab_to("trace_ray")
    page.press("Enter")
    assert page.run("document.activeElement.closest('#panel h2').textContent") == "trace_ray"
    page.press("Escape")
    assert page.run("document.activeElement.closest('#functions [aria-current]') !== null")


def test_a_deep_zoom_stays_in_view_and_a_search_fades_nothing(page):
    page.show(exported("pt-service", "--inline"))
    page.search("iter_less_iter::operator")
    page.press("Enter")
    page.click("#panel button", "Zoom to")
    assert page.run("document.getElementById('flame-window').scrollTop") == 0
    assert page.lit_pixels("--accent") > 15 * page.box("#flame")["width"]

    page.show(exported("pt-service"), f"#function={HANDLER}")
    page.click("#panel button", "Zoom to")
    picture = page.run("document.getElementById('flame').toDataURL()")
    page.search("handle_request")
    assert page.run("document.getElementById('flame').toDataURL()") == picture


def test_a_trace_without_time_counts_instructions(page):
    page.show(exported("pt-thread", "--weight", "time"))
    top = max(answer("calls", "pt-thread")["functions"], key=lambda each: each["calls"])
    page.click("#functions th button", "Calls")
    page.click("#functions .name")
    assert page.texts("#figures dd") == [f"{top[key]:,}" for key in ("calls", "total", "self", "median", "p99", "max")]
    assert "Time" not in page.texts(".switch button")


def test_a_function_has_the_lines_and_instructions_of_annotate(page):
    function, = answer("annotate", "pt-service", "--function", HANDLER)["functions"]
    page.show(exported("pt-service", "--inline"), f"#function={HANDLER}")
    rows = page.cells("#source")
    assert [(row[1], row[2]) for row in rows] == [
        (f"{cost:,}" if (cost := line["with_inlined"]["instructions"]) else "", str(line["line"] or ""))
        for line in function["lines"]][:len(rows)]
    assert any("legacy_hash" in row[3] for row in rows)
    page.click("#panel .switch button", "Assembly")
    ran = {each["address"][2:]: f"{each['count']:,}" for each in function["code"] if each["count"]}
    shown = {row[2]: row[0] for row in page.cells("#source")}
    assert len(shown) > 20 and shown.items() <= ran.items()


def test_source_can_be_left_out(page):
    text = next(line["text"].strip() for line in answer("annotate", "pt-service", "--top", "1")["functions"][0]["lines"]
                if re.fullmatch(r"[\w ()=;,.*+]{20,}", line["text"] or ""))
    assert text in exported("pt-service") and text not in exported("pt-service", "--no-source")
    page.show(exported("pt-service", "--no-source"), f"#function={HANDLER}")
    assert "made without it" in page.text("#panel") and page.cells("#source") == []


def test_a_difference_has_the_changes_and_both_runs(page):
    def diff(*options):
        return ptdecode("diff", recording("pt-raytrace"), recording("pt-multi"), *SYMFS, *options)

    difference = json.loads(diff("--format", "json"))
    page.show(diff("--format", "html"))
    assert "{old:,} → {new:,}".format(**difference["instructions"]) in page.text("#facts")
    changes = {f"{each['function']} ({each['binary']})": each["instructions"]["new"] - each["instructions"]["old"]
               for each in difference["functions"]}
    shown = {name: int(cells[0].replace("−", "-").replace(",", "")) for name, cells in page.rows().items()}
    assert shown.items() <= changes.items()
    assert list(map(abs, shown.values())) == sorted(map(abs, changes.values()), reverse=True)[:50]
    page.click("#functions .name")
    assert page.cells("#measures")[1][:3] == [
        "Self instructions", *(f"{count:,}" for count in difference["functions"][0]["instructions"].values())]
    assert page.lit_pixels("--accent") > 0
    for label, case in ("Old", "pt-raytrace"), ("New", "pt-multi"):
        page.click("#choices button", label)
        page.assert_table_is(answer("calls", case))
