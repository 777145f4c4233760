"""Headless Chromium, driven with the mouse and the keyboard through the DevTools protocol on a pipe."""
import base64
import json
import os
import subprocess
import tempfile
from pathlib import Path
from typing import Any

FLAGS = ["--headless", "--remote-debugging-pipe", "--disable-gpu", "--no-first-run", "--disable-sync", "--disable-quic",
         "--disable-background-networking", "--disable-component-update", "--disable-dev-shm-usage",
         "--host-resolver-rules=MAP * ~NOTFOUND"]
KEY_CODES = {"Backspace": 8, "Tab": 9, "Enter": 13, "Escape": 27, "ArrowLeft": 37, "ArrowUp": 38, "ArrowRight": 39,
             "ArrowDown": 40}
PAINTED = "new Promise(done => requestAnimationFrame(() => setTimeout(done)))"


class Browser:
    """One tab. An exception in the page becomes one here, at the next call."""

    def __init__(self) -> None:
        self.profile = tempfile.TemporaryDirectory(ignore_cleanup_errors=True)
        flags = [*FLAGS, f"--user-data-dir={self.profile.name}", *(["--no-sandbox"] if os.geteuid() == 0 else [])]
        launch = 'exec chromium "$@" 3<&0 4>&1 </dev/null >/dev/null 2>&1'  # it speaks on descriptors 3 and 4
        self.process = subprocess.Popen(["sh", "-c", launch, "sh", *flags, "about:blank"], bufsize=0,
                                        stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        self.received = b""
        self.sent = 0
        self.events: list[str] = []
        self.session: dict[str, str] = {}
        target = self.call("Target.createTarget", url="about:blank")
        self.session = self.call("Target.attachToTarget", flatten=True, **target)
        self.call("Page.enable")
        self.call("Runtime.enable")
        self.call("Emulation.setFocusEmulationEnabled", enabled=True)
        self.resize(1440, 1000)

    def close(self) -> None:
        assert self.process.stdin
        self.process.stdin.close()  # it ends with its pipe
        self.process.wait()
        self.profile.cleanup()

    def receive(self) -> Any:
        assert self.process.stdout
        while b"\0" not in self.received:
            more = self.process.stdout.read(1 << 20)
            if not more:
                raise RuntimeError("Chromium has ended, or is not installed")
            self.received += more
        text, self.received = self.received.split(b"\0", 1)
        message = json.loads(text)
        if message.get("method") == "Runtime.exceptionThrown":
            raise RuntimeError(f"the page threw: {message['params']['exceptionDetails']}")
        self.events.append(message.get("method", ""))
        return message

    def call(self, method: str, **parameters: object) -> Any:
        assert self.process.stdin
        self.sent += 1
        request = {"id": self.sent, "method": method, "params": parameters, **self.session}
        self.process.stdin.write(json.dumps(request).encode() + b"\0")
        while (reply := self.receive()).get("id") != self.sent:
            continue
        if "error" in reply:
            raise RuntimeError(f"{method}: {reply['error']}")
        return reply["result"]

    def call_until(self, event: str, method: str, **parameters: object) -> None:
        self.events.clear()
        self.call(method, **parameters)
        while event not in self.events:
            self.receive()

    def run(self, script: str) -> Any:
        reply = self.call("Runtime.evaluate", expression=script, returnByValue=True, awaitPromise=True)
        if "exceptionDetails" in reply:
            raise RuntimeError(f"{script}: {reply['result'].get('description')}")
        return reply["result"].get("value")

    def open(self, page: Path, fragment: str = "") -> None:
        if self.run("location.pathname") == str(page):  # to go to another fragment alone would load nothing
            self.call_until("Page.loadEventFired", "Page.navigate", url="about:blank")
        self.call_until("Page.loadEventFired", "Page.navigate", url=page.as_uri() + fragment)
        self.run(PAINTED)

    def back(self) -> None:
        self.run("new Promise(done => { addEventListener('popstate', () => done(), {once: true}); history.back(); })")

    def resize(self, width: int, height: int, dark: bool = False) -> None:
        self.call("Emulation.setDeviceMetricsOverride", width=width, height=height, deviceScaleFactor=1, mobile=False)
        self.call("Emulation.setEmulatedMedia",
                  features=[{"name": "prefers-color-scheme", "value": "dark" if dark else "light"}])

    def screenshot(self, path: Path) -> None:
        self.run(PAINTED)
        path.write_bytes(base64.b64decode(self.call("Page.captureScreenshot")["data"]))

    def texts(self, selector: str) -> list[str]:
        return list(self.run(f"[...document.querySelectorAll({json.dumps(selector)})].map(each => each.textContent)"))

    def text(self, selector: str) -> str:
        return "\n".join(self.texts(selector))

    def cells(self, selector: str) -> list[list[str]]:
        """Of the bodies of the tables there."""
        return list(self.run(f"[...document.querySelectorAll({json.dumps(selector + ' tbody tr')})]"
                             ".map(row => [...row.cells].map(cell => cell.textContent))"))

    def box(self, selector: str, text: str = "", index: int = 0) -> dict[str, float]:
        """Of one of the elements whose text begins so, after scrolling to it."""
        return dict(self.run(f"""{{
            const element = [...document.querySelectorAll({json.dumps(selector)})]
                .filter(each => each.textContent.startsWith({json.dumps(text)})).at({index});
            element.scrollIntoView({{block: 'nearest'}});
            element.getBoundingClientRect().toJSON(); }}"""))

    def click_at(self, x: float, y: float) -> None:
        for kind in ("mousePressed", "mouseReleased"):
            self.call("Input.dispatchMouseEvent", type=kind, x=x, y=y, button="left", clickCount=1)

    def click(self, selector: str, text: str = "", index: int = 0) -> None:
        box = self.box(selector, text, index)
        self.click_at(box["x"] + box["width"] / 2, box["y"] + box["height"] / 2)

    def press(self, *keys: str) -> None:
        """Each is a letter, or a name such as Enter."""
        for key in keys:
            text = "\r" if key == "Enter" else key if len(key) == 1 else ""
            code = KEY_CODES.get(key, 0)
            self.call("Input.dispatchKeyEvent", type="keyDown", key=key, text=text, windowsVirtualKeyCode=code)
            self.call("Input.dispatchKeyEvent", type="keyUp", key=key, windowsVirtualKeyCode=code)
