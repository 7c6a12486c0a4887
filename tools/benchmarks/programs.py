"""Allocation-heavy jobs for real programs: time and peak memory."""
import json
import shlex
import subprocess

from .harness import PEAK_MEMORY, TIME, WORKLOADS, Bench, Failure, Row, Sample, Suite

TOOLS = ("native", "run", "collect", "lsan")


def expand(word: str) -> str:
    if word in ("{cc1}", "{cc1plus}"):
        return subprocess.check_output(["gcc", f"-print-prog-name={word[1:-1]}"], text=True).strip()
    return word.replace("{workloads}", str(WORKLOADS))


def program(name: str, line: str) -> Row:
    """The command runs among the files that make-inputs.sh writes."""
    def measure(bench: Bench, tool: str) -> Sample:
        if not (bench.folder / "words.txt").exists():
            bench.run("native", ["sh", WORKLOADS / "make-inputs.sh"])
        run = bench.run_like_before(name, tool, [expand(word) for word in shlex.split(line)])
        return {TIME: run.seconds, PEAK_MEMORY: run.peak_mb}
    return Row(name, measure)


def traced(name: str, line: str) -> Row:
    """The same, made to forget a free now and then. Fixed seeds let a second run meet the same blocks."""
    def measure(bench: Bench, tool: str) -> Sample:
        forgetful = bench.build("forgetful.c", "forgetful.so", "-shared", "-fPIC")
        command = f"env PERL_HASH_SEED=1 PYTHONHASHSEED=1 LD_PRELOAD={shlex.quote(str(forgetful))} {line}"
        sample = program(name, command).measure(bench, tool)
        if tool == "trace" and not any("lost_at" in finding for finding in
                                       json.loads((bench.folder / "report.json").read_bytes())["findings"]):
            raise Failure("no loss was found")
        return {TIME: sample[TIME]}
    return Row(f"trace-{name}", measure)


TUNED_COMMANDS = [
    ("lua", "lua5.4 {workloads}/trees.lua"),
    ("sqlite", "sqlite3 :memory: '.read \"{workloads}/orders.sql\"'"),
    ("perl", "perl {workloads}/hashes.pl"),
    ("python", "env PYTHONMALLOC=malloc python3 {workloads}/parse.py"),
    ("jq", "jq -c 'group_by(.team) | map({team: .[0].team, tags: (map(.tags[]) | unique | length)}) | length'"
           " records.json"),
    ("xmllint", "xmllint --xpath 'count(//item[price > 500])' shop.xml"),
    ("gawk", "gawk -f {workloads}/words.awk words.txt"),
    ("cc1", "{cc1} -quiet -O2 loops.c -o /dev/null"),
]
TUNED = Suite("workloads", "Programs that bilge was tuned on", TOOLS, has_means=True,
              rows=[program(name, line) for name, line in TUNED_COMMANDS])
TRACE = Suite("trace", "Tracing one finding in each of those, all runs included", ("native", "trace"), has_means=True,
              rows=[traced(name, line) for name, line in TUNED_COMMANDS])

HELD_OUT = Suite("held-out", "Programs that it was not tuned on", TOOLS, has_means=True, rows=[
    # Threaded.
    program("xz", "xz -T2 -1 --block-size=1MiB -c words.txt"),
    program("git", "git grep --no-index --threads=2 -c -E 'w[0-9]*(2|3)+4 w[0-9]+3 ' -- parts"),
    # C++.
    program("clang-format", "clang-format --style=LLVM many-loops.c"),
    program("cmake", "cmake -P {workloads}/lists.cmake"),
    # Heavy on stdio.
    program("sed", "sed -E 's/w([0-9]+)7 /<\\1> /g' words.txt"),
    program("m4", "m4 -Dw77=seventy-seven words.txt"),
    # Heavy on realloc.
    program("bash", "bash {workloads}/append.bash"),
    program("bc", "bc -lq {workloads}/pi.bc"),
    # Deeply recursive.
    program("cc1plus", "{cc1plus} -quiet -fsyntax-only -ftemplate-depth=2000 templates.cc -o /dev/null"),
    program("dot", "dot -Tplain tree.dot"),
])

GATE = Suite("gate", "All those programs under the gate, which delays reuse", ("native", "run", "gate", "lsan"),
             has_means=True, rows=[Row(f"gate-{row.name}", row.measure) for row in [*TUNED.rows, *HELD_OUT.rows]])
