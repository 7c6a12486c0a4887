"""A service that leaks, workloads/leaky.c: the exit check, stalls, throughput and memory."""
import re
import time
from collections.abc import Iterator
from pathlib import Path

from .harness import ADDED_TIME, TIME, Bench, Command, Failure, Metric, Row, Sample, Suite

STALL = Metric("worst stall", "ms")
REQUESTS = Metric("requests served", "millions")
PSS = Metric("peak PSS with the snapshot, over the live heap", "times")
SAMPLING_SECONDS = 0.02
NOT_COLLECTORS = ("run", "lsan")


def leaky(bench: Bench, tool: str, live_mb: int, leak_mb: int, mb_per_second: int) -> Command:
    program = (bench.build("leaky.c", "leaky-boehm", "-DUSE_BDWGC", "-lgc") if tool == "boehm"
               else bench.build("leaky.c", "leaky"))
    return [program, str(live_mb), str(leak_mb), str(mb_per_second)]


def figures(output: bytes) -> dict[str, float]:
    if not output.startswith(b"ok "):
        raise Failure(f"leaky printed {output!r}")
    return {name: float(value) for name, value in re.findall(r"(\w+)=([\d.]+)", output.decode())}


def exit_check(bench: Bench, tool: str) -> Sample:
    return {ADDED_TIME: bench.run(tool, leaky(bench, tool, 1024, 0, 0)).seconds}


def paced(live_mb: int) -> Row:
    def measure(bench: Bench, tool: str) -> Sample:
        seen = figures(bench.run(tool, leaky(bench, tool, live_mb, 512, 50)).output)
        return {STALL: seen["stall_ms"], REQUESTS: seen["requests"] / 1e6}
    return Row(f"paced-{live_mb}", measure, NOT_COLLECTORS)


def flat_out(live_mb: int) -> Row:
    def measure(bench: Bench, tool: str) -> Sample:
        return {TIME: bench.run(tool, leaky(bench, tool, live_mb, 1024, 0)).seconds}
    return Row(f"flat-out-{live_mb}", measure, NOT_COLLECTORS)


def read_proc(path: Path) -> str:
    """Empty if the process has ended meanwhile."""
    try:
        return path.read_text()
    except (FileNotFoundError, ProcessLookupError):
        return ""


def family(pid: int) -> Iterator[int]:
    yield pid
    try:
        threads = list(Path(f"/proc/{pid}/task").iterdir())
    except (FileNotFoundError, ProcessLookupError):
        return
    for thread in threads:
        for child in read_proc(thread / "children").split():
            yield from family(int(child))


def pss_mb(pid: int) -> float:
    rollups = "".join(read_proc(Path(f"/proc/{member}/smaps_rollup")) for member in family(pid))
    return sum(map(int, re.findall(r"^Pss: +(\d+)", rollups, re.MULTILINE))) / 1024


def memory(name: str, live_mb: int, leak_mb: int, mb_per_second: int) -> Row:
    """A row of its own, because reading PSS stalls the program."""
    def measure(bench: Bench, tool: str) -> Sample:
        peak = 0.0
        with bench.started(tool, leaky(bench, tool, live_mb, leak_mb, mb_per_second)) as child:
            while child.poll() is None:
                peak = max(peak, pss_mb(child.pid))
                time.sleep(SAMPLING_SECONDS)
        figures(bench.output())
        return {PSS: peak / live_mb}
    return Row(name, measure, NOT_COLLECTORS)


SUITE = Suite("leaky", "A service that leaks", ("native", "run", "collect", "lsan", "boehm"), [
    Row("exit-check", exit_check, skips=("collect", "boehm")),
    paced(256),
    paced(1024),
    flat_out(64),
    flat_out(256),
    memory("paced-memory", 256, 512, 50),
    memory("flat-out-memory", 64, 4096, 0),
])
