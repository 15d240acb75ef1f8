"""Drives headless Chromium through its DevTools protocol, over a pair of pipes."""

import json
import os
import select
import shutil
import subprocess

TIMEOUT_SECONDS = 120
FLAGS = [
    "--headless",
    "--no-sandbox",  # it refuses to start as root otherwise
    "--disable-gpu",
    "--disable-dev-shm-usage",
    "--disable-background-networking",
    "--host-resolver-rules=MAP * ~NOTFOUND",
    "--remote-debugging-pipe",
]


def find_chromium():
    return next(filter(None, map(shutil.which, ("chromium", "google-chrome"))), None)


class Browser:
    def __init__(self, profile, width=1200, height=800, scale=1):
        # Chromium reads commands from descriptor 3 and answers on 4.
        command = ["sh", "-c", 'exec "$@" 3<&0 4>&1 >/dev/null 2>&1', "sh", find_chromium(), *FLAGS]
        self.process = subprocess.Popen(
            [*command, f"--user-data-dir={profile}"], stdin=subprocess.PIPE, stdout=subprocess.PIPE
        )
        self.unread, self.events, self.session = b"", [], {}
        target = self.call("Target.createTarget", url="about:blank")
        self.session = self.call("Target.attachToTarget", flatten=True, **target)
        for domain in ("Page", "Runtime", "Network", "Log"):
            self.call(f"{domain}.enable")
        self.call(
            "Emulation.setDeviceMetricsOverride", width=width, height=height, deviceScaleFactor=scale, mobile=False
        )

    def close(self):
        """Chromium quits when its pipe closes."""
        self.process.communicate(timeout=TIMEOUT_SECONDS)

    def receive(self):
        while b"\0" not in self.unread:
            assert select.select([self.process.stdout], [], [], TIMEOUT_SECONDS)[0], "the browser does not answer"
            chunk = os.read(self.process.stdout.fileno(), 1 << 16)
            assert chunk, "the browser ended"
            self.unread += chunk
        message, self.unread = self.unread.split(b"\0", 1)
        return json.loads(message)

    def call(self, method, **parameters):
        self.process.stdin.write(json.dumps({"id": 1, "method": method, "params": parameters, **self.session}).encode())
        self.process.stdin.write(b"\0")
        self.process.stdin.flush()
        while "id" not in (message := self.receive()):
            self.events.append(message)
        assert "error" not in message, message
        return message["result"]

    def seen(self, method):
        return [event["params"] for event in self.events if event["method"] == method]

    def open(self, path):
        self.events.clear()
        self.call("Page.navigate", url=path.as_uri())
        while not self.seen("Page.loadEventFired"):
            self.events.append(self.receive())

    def evaluate(self, expression):
        answer = self.call("Runtime.evaluate", expression=expression, returnByValue=True)
        assert "exceptionDetails" not in answer, answer
        return answer["result"].get("value")

    def each(self, selector, expression):
        """Evaluates the expression for each `node` that the selector finds."""
        return self.evaluate(f"[...document.querySelectorAll({json.dumps(selector)})].map((node) => {expression})")

    def boxes(self, selector):
        return self.each(selector, "node.getBoundingClientRect().toJSON()")

    def mouse(self, kind, x, y):
        self.call("Input.dispatchMouseEvent", type=kind, x=x, y=y, button="left", clickCount=1)

    def drag(self, x, y, across, down):
        self.mouse("mousePressed", x, y)
        self.mouse("mouseMoved", x + across, y + down)
        self.mouse("mouseReleased", x + across, y + down)

    def click(self, selector):
        box = self.boxes(selector)[0]
        self.drag(box["x"] + box["width"] / 2, box["y"] + box["height"] / 2, 0, 0)

    def type(self, selector, text):
        self.click(selector)
        self.call("Input.insertText", text=text)
