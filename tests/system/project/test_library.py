"""Rules that the library's structure keeps."""
import re
import subprocess

from support import BUILD, LIBRARY, SOURCE

# Includes point down this list. Folders in one row may include each other.
LAYERS = [["malloc", "process", "delivery"], ["collect"], ["reclaim"], ["leak"], ["mark"], ["roots"], ["world"],
          ["heap"], ["backtrace"], ["options", "protocol", "record"], ["base", "os", "text"]]
RANK = {folder: rank for rank, row in enumerate(LAYERS) for folder in row}
ALLOCATING = {"malloc", "calloc", "realloc", "reallocarray", "free", "strdup", "strndup", "asprintf", "qsort", "fopen",
              "opendir", "getline", "printf", "fprintf", "snprintf", "vsnprintf", "dlopen", "dlsym", "setenv",
              "realpath", "pthread_getattr_np", "backtrace"}


def symbols(*arguments):
    listing = subprocess.run(["nm", *arguments], check=True, capture_output=True, text=True).stdout
    return {line.split()[-1].split("@")[0] for line in listing.splitlines() if line and not line.endswith(":")}


def test_the_exports_are_exactly_those_listed():
    listed = re.findall(r"^ +(\w+);$", (SOURCE / "preload/exports.map").read_text(), re.M)
    assert symbols("-D", "--defined-only", LIBRARY) == set(listed)


def test_nothing_but_libc_is_loaded_into_the_program():
    dynamic = subprocess.run(["readelf", "-d", LIBRARY], check=True, capture_output=True, text=True).stdout
    assert set(re.findall(r"NEEDED.*\[(.*)\]", dynamic)) <= {"libc.so.6", "ld-linux-x86-64.so.2"}


def test_includes_point_down():
    for source in (SOURCE / "src").rglob("*.[chS]"):
        own = source.relative_to(SOURCE / "src").parts[0]
        for folder in re.findall(r'^#include "(?!src/)(\w+)/', source.read_text(), re.M):
            if own == "report":
                assert folder in {"report", "record", "text", "base"}, source
            else:
                assert RANK.get(folder, -1) >= RANK[own], f"{source} includes {folder}"


def test_the_core_never_calls_malloc():
    assert not symbols("--undefined-only", BUILD / ".libs/libcore.a") & ALLOCATING
