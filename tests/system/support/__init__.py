"""Builds test programs and runs them under bilge. BILGE_BUILD names the build folder."""
import json
import os
import signal
import subprocess
import time
from dataclasses import dataclass
from pathlib import Path

import pytest

SOURCE = Path(__file__).resolve().parents[3]
PROGRAMS = SOURCE / "tests/programs"
BUILD = Path(os.environ.get("BILGE_BUILD", SOURCE / "build")).resolve()
BILGE = BUILD / "bilge"
LIBRARY = BUILD / ".libs/libbilge.so"
ENVIRONMENT = {"PATH": "/usr/bin:/bin:/usr/sbin", "LC_ALL": "C", "TZ": "UTC"}


@dataclass
class Result:
    status: int
    out: str
    err: str
    processes: list | None = None

    @property
    def process(self):
        return self.processes[0]

    @property
    def lost(self):
        assert self.process["checked"], self.process
        return self.process["lost"]["blocks"], self.process["lost"]["bytes"]

    @property
    def reclaimed(self):
        return sum(p["collector"]["reclaimed_bytes"] for p in self.processes if p["checked"])


class Workspace:
    """A scratch folder in which programs are built and run."""

    def __init__(self, folder, build=BUILD):
        self.folder = folder
        self.build_folder = build

    @property
    def checking(self):
        """The same folder, under the build that asserts its invariants."""
        return Workspace(self.folder, BUILD / "checking")

    def __truediv__(self, name):
        return self.folder / name

    def build(self, source, *flags, name=None):
        """Compiles a file of tests/programs, or one given by its full path."""
        source = PROGRAMS / source
        program = self.folder / (name or source.stem)
        compiler = "c++" if source.suffix == ".cc" else "cc"
        subprocess.run([compiler, "-O2", "-g", "-w", "-pthread", f"-I{PROGRAMS}", f"-I{SOURCE / 'include'}",
                        source, *flags, "-o", program], check=True)
        return program

    def start(self, *command, env=None, **options):
        defaults = {"cwd": self.folder, "stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE,
                    "stderr": subprocess.PIPE, "text": True, "errors": "surrogateescape"}
        return subprocess.Popen([str(word) for word in command], start_new_session=True,
                                env=ENVIRONMENT | {"HOME": str(self.folder)} | (env or {}), **defaults | options)

    def execute(self, *command, timeout=120, **options):
        child = self.start(*command, **options)
        try:
            out, err = child.communicate(timeout=timeout)
        except subprocess.TimeoutExpired:
            os.killpg(child.pid, signal.SIGKILL)
            raise
        return Result(child.returncode, out, err)

    def bilge(self, *words, **options):
        return self.execute(self.build_folder / "bilge", *words, **options)

    def preload(self, *command, env=None, **options):
        return self.execute(*command, env={"LD_PRELOAD": str(LIBRARY)} | (env or {}), **options)

    def report(self, command, *words, **options):
        """Runs a bilge command with JSON output, and reads its processes."""
        output = self.folder / "report.json"
        output.unlink(missing_ok=True)
        result = self.bilge(command, f"--output={output}", *words, **options)
        assert output.exists(), result
        result.processes = json.loads(output.read_text())["processes"]
        return result


def wait_for(condition):
    """Polls until `condition` gives something true, and returns that."""
    deadline = time.monotonic() + 60
    while not (value := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.01)
    return value


def skip_if_landlocked(result):
    """xz shuts itself out of /proc from 5.6, and its report must then say so."""
    if not result.process["checked"]:
        assert result.process["command"][0] == "xz" and "Landlock" in result.process["cause"], result.process
        assert subprocess.check_output(["xz", "--version"], text=True).split()[3] >= "5.6"
        pytest.skip("this xz uses Landlock")


def line_of(source, text):
    lines = (PROGRAMS / source).read_text().splitlines()
    return next(number for number, line in enumerate(lines, 1) if text in line)


def functions_in(stack):
    return [frame.get("function") for frame in stack]
