"""Drives headless Chromium through its debugging pipe, so no port is opened."""
import json
import os
import select
import signal
import subprocess
from pathlib import Path

AXE = Path(__file__).resolve().parents[3] / "build/node_modules/axe-core/axe.min.js"  # from tools/setup
KEY_CODES = {"Tab": 9, "Enter": 13, "ArrowLeft": 37, "ArrowUp": 38, "ArrowRight": 39, "ArrowDown": 40}
FLAGS = ["--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking",
         "--disable-component-update", "--disable-sync", "--remote-debugging-pipe"]


class Browser:
    def __init__(self, profile):
        sandbox = ["--no-sandbox"] if os.geteuid() == 0 else []  # it does not start as root otherwise
        self.child = subprocess.Popen(
            ["sh", "-c", 'exec "$@" 3<&0 4>&1 </dev/null >/dev/null', "sh", "chromium", *FLAGS, *sandbox,
             f"--user-data-dir={profile}", "about:blank"],
            stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, bufsize=0,
            start_new_session=True)
        self.unread = b""
        self.events = []
        self.visits = 0
        self.session = {}
        target = self.call("Target.createTarget", url="about:blank")
        self.session = self.call("Target.attachToTarget", flatten=True, **target)
        for domain in "Page", "Runtime", "Network":
            self.call(f"{domain}.enable")

    def close(self):
        os.killpg(self.child.pid, signal.SIGKILL)
        self.child.communicate()

    def receive(self):
        while b"\0" not in self.unread:
            assert select.select([self.child.stdout], [], [], 120)[0], "Chromium does not answer"
            chunk = self.child.stdout.read(1 << 20)
            assert chunk, "Chromium has ended"
            self.unread += chunk
        message, self.unread = self.unread.split(b"\0", 1)
        self.events.append(json.loads(message))
        return self.events[-1]

    def call(self, method, **params):
        request = {"id": 1, "method": method, "params": params} | self.session
        self.child.stdin.write(json.dumps(request).encode() + b"\0")
        while "id" not in (message := self.receive()):
            pass
        assert "result" in message, message
        return message["result"]

    def seen(self, method):
        return [event["params"] for event in self.events if event.get("method") == method]

    def load(self, method, **params):
        self.events.clear()
        self.call(method, **params)
        while not self.seen("Page.loadEventFired"):
            self.receive()
        assert not self.seen("Runtime.exceptionThrown")

    def open(self, path, fragment="", width=1200, scheme="light"):
        self.call("Emulation.setDeviceMetricsOverride", width=width, height=800, deviceScaleFactor=1, mobile=False)
        self.call("Emulation.setEmulatedMedia", features=[{"name": "prefers-color-scheme", "value": scheme}])
        # A new query each time, since a new fragment alone would not load the file again.
        self.visits += 1
        self.load("Page.navigate", url=f"{path.as_uri()}?{self.visits}{fragment}")

    def reload(self):
        self.load("Page.reload")

    def back(self):
        self.evaluate("new Promise(done => { addEventListener('popstate', () => done()); history.back(); })")

    def evaluate(self, expression):
        answer = self.call("Runtime.evaluate", expression=expression, returnByValue=True, awaitPromise=True)
        assert "exceptionDetails" not in answer and not self.seen("Runtime.exceptionThrown"), answer
        return answer["result"].get("value")

    def each(self, selector, expression):
        """The expression's value for each `node` that the selector finds."""
        return self.evaluate(f"[...document.querySelectorAll({json.dumps(selector)})].map(node => {expression})")

    def texts(self, selector):
        return self.each(selector, "node.textContent")

    def point_at(self, selector, text="", across=0.5):
        """Moves the mouse onto the first such element that holds the text."""
        x, y = self.evaluate(f"""{{
            const node = [...document.querySelectorAll({json.dumps(selector)})]
                .find(node => node.textContent.includes({json.dumps(text)}));
            node.scrollIntoView({{block: "center"}});
            const box = node.getClientRects()[0];
            [box.left + box.width * {across}, box.top + box.height / 2] }}""")
        self.call("Input.dispatchMouseEvent", type="mouseMoved", x=x, y=y)
        return {"x": x, "y": y}

    def click(self, selector, text=""):
        place = self.point_at(selector, text)
        for action in "mousePressed", "mouseReleased":
            self.call("Input.dispatchMouseEvent", type=action, button="left", clickCount=1, **place)

    def press(self, *keys):
        for key in keys:
            text = {"Enter": "\r"}.get(key, "" if key in KEY_CODES else key)
            code = KEY_CODES.get(key, 0)
            self.call("Input.dispatchKeyEvent", type="keyDown", key=key, text=text, windowsVirtualKeyCode=code)
            self.call("Input.dispatchKeyEvent", type="keyUp", key=key, windowsVirtualKeyCode=code)

    def type(self, text):
        self.press(*text)

    def accessibility_faults(self):
        self.evaluate(AXE.read_text() + "; 0")
        return self.evaluate("axe.run({resultTypes: ['violations']}).then(({violations}) => "
                             "violations.map(({id, nodes}) => [id, nodes[0].html, nodes[0].failureSummary]))")
