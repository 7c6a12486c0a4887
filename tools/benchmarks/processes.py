"""Short processes, whose cost is start-up and exit."""
import json
import shlex
import subprocess
import time
from statistics import median

from .harness import ENVIRONMENT, Bench, Failure, Metric, Row, Sample, Suite

REPEATS = 50
TREE_SIZE = 2000
EACH = Metric("time for each process", "ms", as_difference=True)


def start_up(name: str, line: str) -> Row:
    """Nothing stands between the timer and the tool, whose own launcher counts."""
    def measure(bench: Bench, tool: str) -> Sample:
        command = shlex.split(line)
        bench.run(tool, command)
        times = []
        for _ in range(REPEATS):
            start = time.perf_counter()
            status = subprocess.call(bench.wrap(tool, command), env=ENVIRONMENT | bench.settings(tool),
                                     stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
            times.append(time.perf_counter() - start)
            if status != 0:
                raise Failure(f"status {status}")
        return {EACH: median(times) * 1000}
    return Row(name, measure, skips=("gate",))


def tree(bench: Bench, tool: str) -> Sample:
    run = bench.run_like_before("tree", tool, ["sh", "-c", f"for i in $(seq {TREE_SIZE}); do basename /$i; done"])
    if tool == "gate" and len(json.loads((bench.folder / "report.json").read_bytes())["processes"]) < TREE_SIZE:
        raise Failure("the report lacks some processes")
    return {EACH: run.seconds / TREE_SIZE * 1000}


SUITE = Suite("processes", "Start-up and exit", ("native", "preload", "run", "gate", "lsan"), [
    start_up("true", "/bin/true"),
    start_up("sh", "/bin/sh -c true"),
    start_up("ls", "/bin/ls /"),
    start_up("sort", "/usr/bin/sort /etc/passwd"),
    Row("tree", tree, skips=("run",)),
])
