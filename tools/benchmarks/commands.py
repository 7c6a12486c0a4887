"""`bilge report` on a record of 10,000 findings: each format, long lists of rules, and many records."""
from collections.abc import Callable
from pathlib import Path

from .harness import PEAK_MEMORY, TIME, Bench, Command, Row, Sample, Suite

EXTENSIONS = ("txt", "json", "html", "sarif", "xml", "dot", "pb.gz", "prom", "bilge")


def record(bench: Bench, name: str, command: Command) -> Path:
    path = bench.folder / f"{name}.bilge"
    if not path.exists():
        bench.run("native", [bench.bilge, "run", f"--output={path}", "--", *command])
    return path


def large_record(bench: Bench) -> Path:
    return record(bench, "large", [bench.build("stacks.c", "stacks"), "100000"])


def reporting(name: str, arguments: Callable[[Bench], Command]) -> Row:
    def measure(bench: Bench, tool: str) -> Sample:
        run = bench.run(tool, [bench.bilge, "report", *arguments(bench)])
        return {TIME: run.seconds, PEAK_MEMORY: run.peak_mb}
    return Row(name, measure)


def written_as(extension: str) -> Row:
    return reporting(f"format-{extension}", lambda bench: [f"--output=out.{extension}", large_record(bench)])


def suppressed(count: int) -> Row:
    """No rule matches, so each finding meets them all."""
    def arguments(bench: Bench) -> Command:
        (bench.folder / "rules").write_text("".join(f"leak:module{number}_*_new\n" for number in range(count)))
        return ["--suppressions=rules", large_record(bench)]
    return reporting(f"rules-{count}", arguments)


def with_baseline(count: int) -> Row:
    def arguments(bench: Bench) -> Command:
        # They share the first name of every finding, and none matches.
        entries = (f"lose < load{number} < start: 1 block, 32 bytes\n" for number in range(count))
        (bench.folder / "baseline").write_text("".join(entries))
        return ["--baseline=baseline", "--allow=leaks", large_record(bench)]
    return reporting(f"baseline-{count}", arguments)


def merged(count: int) -> Row:
    return reporting(f"merge-{count}", lambda bench: [
        "--output=out.json", *(record(bench, f"shard-{number}", ["sort", "/etc/passwd"]) for number in range(count))])


SUITE = Suite("commands", "bilge report", ("native",), [
    *map(written_as, EXTENSIONS),
    *(row(count // part) for row, count in ((suppressed, 10_000), (with_baseline, 10_000), (merged, 1_000))
      for part in (10, 1)),
    reporting("compare", lambda bench: [f"--compare={large_record(bench)}", large_record(bench)]),
])
