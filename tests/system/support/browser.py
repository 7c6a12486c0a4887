"""Drives headless Chromium through its debugging pipe, so no port is opened."""
import json
import os
import select
import signal
import subprocess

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

    def open(self, path):
        self.events.clear()
        self.call("Page.navigate", url=path.as_uri())
        while not self.seen("Page.loadEventFired"):
            self.receive()
        assert not self.seen("Runtime.exceptionThrown")

    def evaluate(self, expression):
        return self.call("Runtime.evaluate", expression=expression, returnByValue=True)["result"].get("value")

    def texts(self, selector):
        return self.evaluate(f"[...document.querySelectorAll({json.dumps(selector)})].map(node => node.textContent)")

    def type(self, text):
        for key in text:
            self.call("Input.dispatchKeyEvent", type="keyDown", key=key, text=key)
            self.call("Input.dispatchKeyEvent", type="keyUp", key=key)
