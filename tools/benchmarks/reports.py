"""Large leaks, from the start of the program to the end of its JSON report."""
import json

from .harness import ADDED_TIME, Bench, Failure, Row, Sample, Suite

STACKS = 10_000


def losing(name: str, blocks: int) -> Row:
    def measure(bench: Bench, tool: str) -> Sample:
        run = bench.run(tool, [bench.build("stacks.c", "stacks"), str(blocks)])
        if tool == "run":
            report = json.loads((bench.folder / "report.json").read_bytes())
            if (len(report["findings"]), report["summary"]["lost"]["blocks"]) != (STACKS, blocks):
                raise Failure("the report lacks some blocks")
        return {ADDED_TIME: run.seconds}
    return Row(name, measure)


SUITE = Suite("reports", "Lost blocks from 10,000 stacks", ("native", "run"),
              [losing("lost-1M", 1_000_000), losing("lost-10M", 10_000_000)])
