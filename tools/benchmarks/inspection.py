"""`bilge inspect` on large heaps: how long the program pauses, and how long the report takes."""
import json
import subprocess
import time

from .harness import ENVIRONMENT, Bench, Failure, Metric, Row, Sample, Suite
from .servers import HOST, PATIENCE_SECONDS, free_port, wait_for_port

HEAP = Metric("heap", "GB")
PAUSE = Metric("pause", "ms per GB")
REPORT = Metric("time to a report", "s per GB")
KEYS = "1000000"


def inspect(bench: Bench, pid: int) -> Sample:
    report = bench.folder / "inspected.json"
    start = time.perf_counter()
    result = subprocess.run([bench.bilge, "inspect", f"--output={report}", str(pid)], env=ENVIRONMENT,
                            capture_output=True, text=True)
    seconds = time.perf_counter() - start
    if result.returncode != 0:
        raise Failure(result.stderr)
    process = json.loads(report.read_bytes())["processes"][0]
    if "retained" not in process["sites"][0]:
        raise Failure("there was no memory for retained sizes and paths")
    memory = process["memory"]
    heap = (memory["live"] + memory["lost"] + memory["slack"]) / 1e9
    return {HEAP: heap, PAUSE: memory["pause_ms"] / heap, REPORT: seconds / heap}


def holding(shape: str) -> Row:
    def measure(bench: Bench, tool: str) -> Sample:
        with bench.started(tool, [bench.build("holder.c", "holder"), shape]) as child:
            while child.poll() is None and not bench.output():
                time.sleep(0.1)
            sample = inspect(bench, child.pid)
            child.terminate()
            child.wait()
        return sample
    return Row(f"inspect-{shape}", measure)


def redis(bench: Bench, tool: str) -> Sample:
    """redis-benchmark ends at the first error, so it must still be running afterwards."""
    port = free_port()
    address = ["-h", HOST, "-p", str(port)]
    with bench.started(tool, ["redis-server", "--bind", HOST, "--port", str(port), "--save", "",
                              "--enable-debug-command", "local"]) as server:
        wait_for_port(server, port)
        subprocess.run(["redis-cli", *address, "debug", "populate", KEYS, "key", "200"], check=True,
                       capture_output=True, timeout=PATIENCE_SECONDS)
        with subprocess.Popen(["redis-benchmark", *address, "-t", "set,get", "-r", KEYS, "-l", "-q"],
                              stdout=subprocess.DEVNULL) as load:
            try:
                time.sleep(0.5)
                sample = inspect(bench, server.pid)
                if load.poll() is not None:
                    raise Failure("a request failed")
            finally:
                load.kill()
        server.terminate()
        server.wait(PATIENCE_SECONDS)
    return sample


SUITE = Suite("inspect", "Inspecting a running process", ("run",),
              [*map(holding, ("table", "tree", "list")), Row("inspect-redis", redis)])
