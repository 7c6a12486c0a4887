"""The calls of bilge.h, finalizers and weak references beside Boehm's, idleness, and --quarantine."""
from . import programs
from .harness import SOURCE, Bench, Metric, Row, Sample, Suite

EACH = Metric("time for each", "ns")
SHRINKING = Metric("time until the process fits in 32 MB", "s")
CALL_NAMES = """active collect check stats generation set_finalizer suppress_finalizer wait_for_finalizers dispose
    is_disposed weak_new_and_free weak_get count_references count_cycles find_cycle ignore add_and_remove_roots
    pause_and_resume""".split()


def job(name: str, metric: Metric = EACH, prefix: str = "") -> Row:
    def measure(bench: Bench, tool: str) -> Sample:
        program = (bench.build("lifetimes.c", "lifetimes-boehm", "-DUSE_BDWGC", "-lgc") if tool == "boehm"
                   else bench.build("lifetimes.c", "lifetimes", f"-I{SOURCE / 'include'}"))
        nanoseconds = float(bench.run(tool, [program, name]).output)
        return {metric: nanoseconds / 1e9 if metric.unit == "s" else nanoseconds}
    return Row(prefix + name, measure)


CALLS = Suite("calls", "The calls of bilge.h, with 100,000 live blocks", ("collect",),
              [job(name, prefix="bilge_") for name in CALL_NAMES])

MILLIONS = Suite("lifetimes", "A million objects, made and lost", ("boehm", "run", "collect"),
                 [job(f"{kind}-{way}") for kind in ("finalizers", "weak-references")
                  for way in ("at-once", "in-turn")])

IDLE = Suite("idle", "A gigabyte lost and then idleness, in blocks of this size", ("collect",),
             [job(f"idle-{size}", SHRINKING) for size in (100, 4000, 1 << 20)])

QUARANTINE = Suite("quarantine", "The workloads under run --quarantine", ("run", "quarantine"), has_means=True,
                   rows=[Row(f"quarantine-{row.name}", row.measure) for row in programs.TUNED.rows])
