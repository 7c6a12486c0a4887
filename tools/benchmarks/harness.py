"""What a benchmark is, the tools that it compares, and how one run is measured."""
import json
import os
import signal
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path

SOURCE = Path(__file__).resolve().parents[2]
WORKLOADS = Path(__file__).resolve().parent / "workloads"
ENVIRONMENT = {"PATH": "/usr/bin:/bin:/usr/sbin", "LC_ALL": "C", "TZ": "UTC"}

BILGE_COMMANDS = {"run": ["run"], "collect": ["collect"], "gate": ["gate", "--system"],
                  "quarantine": ["run", "--quarantine"], "trace": ["trace", "--system", "--finding=1"]}
TOOL_NAMES = ("native", *BILGE_COMMANDS, "preload", "lsan", "boehm", "jemalloc")
LEAKS_FOUND = 23

Command = Sequence[str | Path]


class Failure(Exception):
    """A run that went wrong, and so measures nothing."""


@dataclass(frozen=True)
class Metric:
    name: str
    unit: str
    as_difference: bool = False  # compared with the first tool by subtracting, not dividing


TIME = Metric("time", "s")
ADDED_TIME = Metric("time", "s", as_difference=True)
PEAK_MEMORY = Metric("peak memory", "MB")

Sample = dict[Metric, float]


@dataclass(frozen=True)
class Row:
    name: str
    measure: Callable[["Bench", str], Sample]  # one run under the named tool
    skips: tuple[str, ...] = ()  # tools of the suite that make no sense here


@dataclass(frozen=True)
class Suite:
    name: str
    title: str
    tools: tuple[str, ...]  # the others are compared with the first
    rows: Sequence[Row]
    has_means: bool = False


@dataclass
class Result:
    """Each tool's medians on one row; None for a tool that failed."""
    row: Row
    medians: dict[str, Sample | None]


@dataclass
class Run:
    seconds: float
    peak_mb: float  # of the largest single process
    output: bytes


@dataclass
class Bench:
    folder: Path
    bilge: Path
    library: Path
    lsan: str
    jemalloc: str
    bilge_failed: bool = False
    outputs: dict[str, bytes] = field(default_factory=dict)

    def compare(self, row: Row, tools: Sequence[str], rounds: int) -> Result:
        """The tools take turns, so that a change in the machine's load falls on all of them."""
        samples: dict[str, list[Sample] | None] = {tool: [] for tool in tools if tool not in row.skips}
        for _ in range(rounds):
            for tool, taken in samples.items():
                try:
                    if taken is not None:
                        taken.append(row.measure(self, tool))
                except Failure as failure:
                    if tool == tools[0]:
                        raise Failure(f"{row.name}: {failure}") from failure
                    print(f"tools/bench: {row.name} under {tool}: {failure}", file=sys.stderr)
                    self.bilge_failed |= tool in (*BILGE_COMMANDS, "preload")
                    samples[tool] = None
        return Result(row, {tool: medians(taken) if taken else None for tool, taken in samples.items()})

    def build(self, source: str, name: str, *flags: str) -> Path:
        program = self.folder / name
        if not program.exists():
            self.run("native", ["cc", "-O2", "-g", "-pthread", WORKLOADS / source, *flags, "-o", program])
        return program

    def wrap(self, tool: str, command: Command) -> Command:
        if tool in BILGE_COMMANDS:
            return [self.bilge, *BILGE_COMMANDS[tool], f"--output={self.folder / 'report.json'}", "--", *command]
        return command

    def settings(self, tool: str) -> dict[str, str]:
        preloads = {"preload": {"LD_PRELOAD": str(self.library)},
                    "lsan": {"LD_PRELOAD": self.lsan, "LSAN_OPTIONS": "exitcode=0"},
                    "jemalloc": {"LD_PRELOAD": self.jemalloc}}
        return preloads.get(tool, {})

    @contextmanager
    def started(self, tool: str, command: Command, prefix: Command = ()) -> Iterator["subprocess.Popen[bytes]"]:
        """Starts a command, and fails unless it has ended well by the end of the block."""
        report, errors = self.folder / "report.json", self.folder / "stderr"
        report.unlink(missing_ok=True)
        settings = [f"{name}={value}" for name, value in self.settings(tool).items()]
        with open(self.folder / "stdout", "wb") as out, open(errors, "wb") as err:
            child = subprocess.Popen([*prefix, "env", *settings, *self.wrap(tool, command)], cwd=self.folder,
                                     env=ENVIRONMENT | {"HOME": str(self.folder)}, stdin=subprocess.DEVNULL,
                                     stdout=out, stderr=err, start_new_session=True)
        try:
            yield child
        finally:
            if child.poll() is None:
                with suppress(ProcessLookupError):
                    os.killpg(child.pid, signal.SIGKILL)
                child.wait()
        if child.returncode != 0 and (tool, child.returncode) != ("gate", LEAKS_FOUND):
            raise Failure(f"status {child.returncode}: {errors.read_text(errors='replace')[-400:].strip()}")
        if tool in BILGE_COMMANDS and not all(p["checked"] for p in json.loads(report.read_bytes())["processes"]):
            raise Failure("a process was not checked")

    def output(self) -> bytes:
        """Of the command that was started last."""
        return (self.folder / "stdout").read_bytes()

    def run(self, tool: str, command: Command) -> Run:
        """GNU time stands in between, because a child of Python inherits Python's peak memory."""
        usage = self.folder / "usage"
        with self.started(tool, command, ["time", "--quiet", "--format=%M", f"--output={usage}"]) as child:
            start = time.perf_counter()
            child.wait()
            seconds = time.perf_counter() - start
        return Run(seconds, int(usage.read_text()) / 1024, self.output())

    def run_like_before(self, name: str, tool: str, command: Command) -> Run:
        """Fails if the output is not that of the first run of this name."""
        run = self.run(tool, command)
        if self.outputs.setdefault(name, run.output) != run.output:
            raise Failure("the output differs from the first run's")
        return run


def medians(samples: list[Sample]) -> Sample:
    return {metric: statistics.median(sample[metric] for sample in samples) for metric in samples[0]}
