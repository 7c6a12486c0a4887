"""The command line of tools/bench."""
import argparse
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from . import (collector, commands, inspection, lifetimes, page, processes, programs, reports, resources, scale,
               servers, threads)
from .harness import SOURCE, TOOL_NAMES, Bench, Failure, Row, Suite
from .table import render

# A suite is a table. A new measurement is one more Row in a suite, or one more suite here.
SUITES: list[Suite] = [
    programs.TUNED,
    programs.HELD_OUT,
    programs.GATE,
    programs.TRACE,
    processes.SUITE,
    collector.SUITE,
    servers.SUITE,
    inspection.SUITE,
    threads.SUITE,
    resources.SUITE,
    reports.SUITE,
    commands.SUITE,
    page.SUITE,
    scale.SUITE,
    lifetimes.CALLS,
    lifetimes.MILLIONS,
    lifetimes.IDLE,
    lifetimes.QUARANTINE,
]


def compiler_library(name: str) -> Path:
    return Path(subprocess.check_output(["cc", f"-print-file-name={name}"], text=True).strip())


def parse_arguments() -> argparse.Namespace:
    listing = "\n".join(f"  {suite.name}: {' '.join(row.name for row in suite.rows)}" for suite in SUITES)
    parser = argparse.ArgumentParser(
        prog="tools/bench", formatter_class=argparse.RawDescriptionHelpFormatter,
        description="Measures bilge and its peers in turns, and prints Markdown tables of medians.",
        epilog=f"suites and their rows:\n{listing}")
    parser.add_argument("names", nargs="*", metavar="NAME", default=[programs.TUNED.name],
                        help=f"a suite, a row, or all (default: {programs.TUNED.name})")
    parser.add_argument("--rounds", type=int, default=5, help="runs of each tool on each row (default: 5)")
    parser.add_argument("--build", type=Path, default=Path(os.environ.get("BILGE_BUILD", SOURCE / "build")),
                        help="the build folder to measure (default: BILGE_BUILD, or build)")
    parser.add_argument("--lsan", type=Path, help="LeakSanitizer's shared library (default: the compiler's)")
    parser.add_argument("--without", action="append", default=[], choices=TOOL_NAMES[1:], metavar="TOOL",
                        help=f"leave out one of: {', '.join(TOOL_NAMES[1:])}")
    arguments = parser.parse_args()
    known = {"all"} | {suite.name for suite in SUITES} | {row.name for suite in SUITES for row in suite.rows}
    for name in arguments.names:
        if name not in known:
            parser.error(f"no suite or row is called {name}")
    if arguments.rounds < 1:
        parser.error("--rounds must be at least 1")
    if not (arguments.build / "bilge").is_file():
        parser.error(f"{arguments.build} holds no bilge: build it with tools/setup, or give --build")
    if arguments.lsan and not arguments.lsan.is_file():
        parser.error(f"{arguments.lsan} is not a file")
    return arguments


def selected(names: list[str]) -> Iterator[tuple[Suite, list[Row]]]:
    for suite in SUITES:
        rows = [row for row in suite.rows if {"all", suite.name, row.name} & set(names)]
        if rows:
            yield suite, rows


def lsan_preload(given: Path | None) -> str:
    """gcc 12's library crashes in C programs unless libstdc++ follows it."""
    return str(given.resolve()) if given else f"{compiler_library('liblsan.so')} {compiler_library('libstdc++.so')}"


def main() -> int:
    arguments = parse_arguments()
    with tempfile.TemporaryDirectory(prefix="bilge-bench-") as folder:
        build = arguments.build.resolve()
        bench = Bench(Path(folder), build / "bilge", build / ".libs/libbilge.so", lsan_preload(arguments.lsan),
                      str(compiler_library("libjemalloc.so.2")))
        for suite, rows in selected(arguments.names):
            tools = [tool for tool in suite.tools if tool not in arguments.without]
            try:
                results = [bench.compare(row, tools, arguments.rounds) for row in rows]
            except Failure as failure:
                print(f"tools/bench: {failure}", file=sys.stderr)
                return 1
            print(render(suite, tools, results), flush=True)
    return 1 if bench.bilge_failed else 0
