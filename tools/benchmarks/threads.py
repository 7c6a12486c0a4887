"""Threads that allocate at once. If bilge scales as jemalloc does, its ratio is the same for any number."""
import os

from .harness import Bench, Metric, Row, Sample, Suite

BLOCKS_PER_THREAD = 10_000_000
EACH = Metric("time for each block of a thread", "ns")
CORES = len(os.sched_getaffinity(0))


def allocating(mode: str, threads: int) -> Row:
    def measure(bench: Bench, tool: str) -> Sample:
        run = bench.run(tool, [bench.build("threads.c", "threads"), mode, str(threads), str(BLOCKS_PER_THREAD)])
        return {EACH: run.seconds / BLOCKS_PER_THREAD * 1e9}
    return Row(f"{mode}-{threads}", measure)


SUITE = Suite("threads", "Threads that free their own blocks, or each other's", ("jemalloc", "native", "run", "lsan"),
              [allocating(mode, threads) for mode in ("own", "swap") for threads in sorted({1, 2, CORES, 2 * CORES})])
