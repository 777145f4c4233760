#!/usr/bin/env python3
"""Prints the size of the HTML page of a compiler's run, and how long Chromium takes to open it and to answer."""
import argparse
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

from bench import print_row
from inputs import ROOT, prepare

sys.path.append(str(ROOT / "tests/page"))
from browser import PAINTED, Browser  # noqa: E402

# From the moment that the browser is given an event to the end of the next paint.
WATCH = f"""
    window.answers = [];
    for (const kind of ['keydown', 'mouseup']) {{
      addEventListener(kind, event => answers.push({PAINTED}.then(() => performance.now() - event.timeStamp)), true);
    }}"""


def actions(browser: Browser) -> dict[str, list[Callable[[], None]]]:
    def click(selector: str, text: str = "", index: int = 0) -> Callable[[], None]:
        return lambda: browser.click(selector, text, index)

    def keys(*names: str) -> list[Callable[[], None]]:
        return [partial(browser.press, name) for name in names]

    def frame(row: int) -> Callable[[], None]:
        return lambda: browser.click_at((box := browser.box("#flame"))["x"] + box["width"] / 2, box["y"] + 20 * row + 9)

    return {
        "type in the search": [click("#search"), *keys(*"expand_", *["Backspace"] * 7)],
        "choose a function with slow calls": [click(".suggestions .name"), click(".close")] * 2,
        "click a bar of its histogram": [click(".suggestions .name"),
                                         *(click("button.bar", "", index) for index in (-1, -2, 0))],
        "sort": [click("#functions th button", name) for name in ("Function", "Function", "Calls", "Max", "Self")],
        "choose a row": [click("#functions .name", "", index) for index in range(0, 50, 5)],
        "switch weight and direction": [click(".switch button", name)
                                        for name in ("Time", "Bottom-up", "Instructions", "Top-down")],
        "zoom": [frame(3), frame(5), frame(6), *keys("ArrowDown", "Enter", "Enter", "Escape")],
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, required=True, help="the CMake build directory")
    parser.add_argument("--page", type=Path, help="measure this page instead")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        page = (arguments.page or Path(folder, "cc.html")).resolve()
        if not arguments.page:
            recording = prepare(arguments.build.resolve(), ["cc"])["cc"]
            start = time.perf_counter()
            subprocess.run([arguments.build / "ptdecode", "export", recording.data, "--symfs", recording.symfs,
                            "-o", page], check=True)
            print(f"The export took {time.perf_counter() - start:.1f} s.")
        print(f"The page has {len(page.read_bytes()) / 1e6:.1f} MB.\n")
        print_row(["Action", "Times", "Median ms", "Slowest ms"])
        print_row(["---", "--:", "--:", "--:"])

        browser = Browser()

        def report(action: str, steps: list[Callable[[], None]], clock: str) -> None:
            times = []
            for step in steps:
                step()
                times.append(browser.run(clock))
            print_row([action, str(len(times)), f"{sorted(times)[len(times) // 2]:.0f}", f"{max(times):.0f}"])

        try:
            report("open", [lambda: browser.open(page)] * 3, "performance.now()")
            browser.run(WATCH)
            for action, steps in actions(browser).items():
                report(action, steps, "answers.pop()")
        finally:
            browser.close()


if __name__ == "__main__":
    main()
