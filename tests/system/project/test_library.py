"""Rules that the library's structure keeps."""
import re
import subprocess

from support import BUILD, LIBRARY, SOURCE

# Includes point down this list. Folders in one row may include each other.
LAYERS = [["malloc", "process", "delivery"], ["collect"], ["spill"], ["reclaim"], ["resources"], ["leak"], ["mark"],
          ["roots"], ["world"], ["heap"], ["backtrace"], ["options", "protocol", "record"], ["base", "os", "text"]]
RANK = {folder: rank for rank, row in enumerate(LAYERS) for folder in row}
ALLOCATING = {"malloc", "calloc", "realloc", "reallocarray", "free", "strdup", "strndup", "asprintf", "qsort", "fopen",
              "opendir", "getline", "printf", "fprintf", "snprintf", "vsnprintf", "dlopen", "dlsym", "setenv",
              "realpath", "pthread_getattr_np", "backtrace"}


def symbols(*arguments):
    listing = subprocess.run(["nm", *arguments], check=True, capture_output=True, text=True).stdout
    return {line.split()[-1].split("@")[0] for line in listing.splitlines() if line and not line.endswith(":")}


def definitions(library):
    """For each name, the address of each of its versions."""
    found = {}
    listing = subprocess.run(["nm", "-D", "--defined-only", library], check=True, capture_output=True, text=True).stdout
    for address, kind, symbol in map(str.split, listing.splitlines()):
        name, _, version = symbol.partition("@")
        if kind != "A":
            found.setdefault(name, {})[version] = address
    return found


def system_library(name):
    return definitions(subprocess.check_output(["cc", f"-print-file-name={name}"], text=True).strip())


def test_only_interposers_and_the_interface_are_exported():
    known = {name for library in ("libc.so.6", "libstdc++.so", "libjemalloc.so") for name in system_library(library)}
    others = set(definitions(LIBRARY)) - known - {"free_sized", "free_aligned_sized", "pidfd_spawn", "pidfd_spawnp",
                                                  "process_madvise"}
    assert {name for name in others if not name.startswith("__lsan_")} == {"bilge_interface_1", "bilge_interface_2"}


def test_versions_that_differ_in_libc_are_told_apart():
    libc = system_library("libc.so.6")
    for name, ours in definitions(LIBRARY).items():
        if len(set(libc.get(name, {}).values())) > 1:
            assert ours.keys() == libc[name].keys(), name


def test_the_library_needs_only_the_glibc_that_the_launcher_looks_for():
    needs = subprocess.check_output(["nm", "-D", "--undefined-only", LIBRARY], text=True)
    assert max(map(int, re.findall(r"@GLIBC_2\.(\d+)", needs))) == 35


def test_nothing_but_libc_is_loaded_into_the_program():
    dynamic = subprocess.run(["readelf", "-d", LIBRARY], check=True, capture_output=True, text=True).stdout
    assert set(re.findall(r"NEEDED.*\[(.*)\]", dynamic)) <= {"libc.so.6", "ld-linux-x86-64.so.2"}


def test_includes_point_down():
    for source in (SOURCE / "src").rglob("*.[chS]"):
        own = source.relative_to(SOURCE / "src").parts[0]
        for folder in re.findall(r'^#include "(?!src/)(\w+)/', source.read_text(), re.M):
            if own == "report":
                assert folder in {"report", "record", "text", "base"}, source
            elif own == "trace":
                # It reads the heap's tables in another process, so it needs their layout.
                assert folder in {"trace", "report", "protocol", "heap", "os"}, source
            else:
                assert RANK.get(folder, -1) >= RANK[own], f"{source} includes {folder}"


def test_the_core_never_calls_malloc():
    assert not symbols("--undefined-only", BUILD / ".libs/libcore.a") & ALLOCATING
