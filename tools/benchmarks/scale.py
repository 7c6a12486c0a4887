"""Very many of one thing, and a tenth as many: time and memory must grow no faster than the job."""
import shutil

from .harness import PEAK_MEMORY, TIME, Bench, Row, Sample, Suite

LARGEST = {"threads": 1_000, "mappings": 10_000, "sockets": 10_000, "libraries": 500, "megabytes": 4_000,
           "list": 50_000_000, "stacks": 100_000, "growth": 1_000, "buffers": 100_000}


def having(what: str, count: int) -> Row:
    def measure(bench: Bench, tool: str) -> Sample:
        plugin = bench.build("scale.c", "plugin.so", "-DPLUGIN", "-shared", "-fPIC")
        for number in range(count if what == "libraries" else 0):
            shutil.copy(plugin, bench.folder / f"plugin-{number}.so")
        run = bench.run(tool, [bench.build("scale.c", "scale"), what, str(count)])
        return {TIME: run.seconds, PEAK_MEMORY: run.peak_mb}
    return Row(f"{what}-{count}", measure)


SUITE = Suite("scale", "Very many of one thing", ("native", "run", "collect"),
              [having(what, size) for what, count in LARGEST.items() for size in (count // 10, count)])
