"""Loops of the calls that get a stack, though they make no block."""
from .harness import Bench, Metric, Row, Sample, Suite

PAIRS = 500_000
EACH = Metric("time for each pair of calls", "ns")


def loop(name: str, mode: str) -> Row:
    def measure(bench: Bench, tool: str) -> Sample:
        return {EACH: float(bench.run(tool, [bench.build("resources.c", "resources"), mode, str(PAIRS)]).output)}
    return Row(name, measure)


SUITE = Suite("resources", "Descriptors and mappings", ("native", "run"),
              [loop("open-close", "open"), loop("mmap-munmap", "map")])
