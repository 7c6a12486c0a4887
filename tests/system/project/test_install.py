"""The release: what it installs, and that this works by itself, anywhere, for anyone."""
import os
import re
import shlex
import shutil
import tempfile
from pathlib import Path

import pytest

from support import BUILD, PROGRAMS, SOURCE, Workspace

NOBODY = {"user": 65534, "group": 65534, "extra_groups": []} if os.geteuid() == 0 else {}
EXPECTED = {"bin/bilge", "bin/bilge-valgrind", "lib/libbilge.so", "lib/pkgconfig/bilge.pc", "include/bilge.h",
            "include/bilge-criterion.h", "share/man/man1/bilge.1", "share/man/man1/bilge-valgrind.1",
            "share/man/man3/bilge.3", "share/bash-completion/completions/bilge"}


def succeed(work, *command, **options):
    result = work.execute(*command, timeout=600, **options)
    assert result.status == 0, result.out + result.err
    return result


def files_in(folder):
    return {str(path.relative_to(folder)) for path in folder.rglob("*") if not path.is_dir()}


def check_installation(work, prefix):
    """Each way to use it finds the leak, with symbols."""
    program = work.build("launch/leak.c")
    for command, env, status in (([prefix / "bin/bilge", "gate"], {}, 23),
                                 ([prefix / "bin/bilge-valgrind", "--leak-check=full"], {}, 0),
                                 ([], {"LD_PRELOAD": "libbilge.so", "LD_LIBRARY_PATH": str(prefix / "lib")}, 0)):
        result = work.execute(*command, program, 777, env=env, **NOBODY)
        assert result.status == status and "777 bytes" in result.err and "leak.c:" in result.err, result


@pytest.fixture
def shared():
    """A workspace that belongs to a user who is not root."""
    with tempfile.TemporaryDirectory() as folder:
        if NOBODY:
            os.chown(folder, NOBODY["user"], NOBODY["group"])
        yield Workspace(Path(folder))


def test_the_release_installs_and_works_without_its_source_and_after_a_move(shared):
    source, prefix, moved, stage = (shared / name for name in ("source", "a prefix", "moved", "stage"))
    succeed(shared, "make", "-C", BUILD, "distdir", f"distdir={source}")
    (shared / "build").mkdir()
    (shared / "build").chmod(0o777)

    def build(*command):
        succeed(shared, *command, cwd=shared / "build", **NOBODY)

    build("../source/configure", f"--prefix={prefix}", "--disable-tests", "--enable-werror",
          "CFLAGS=-O0 -flto")
    build("make", "-s", "-j2", "install", f"DESTDIR={stage}")
    assert not prefix.exists()
    build("make", "install")
    installed = files_in(prefix)
    assert installed == EXPECTED | {f"share/doc/bilge/{page.name}" for page in (SOURCE / "docs").iterdir()}
    assert files_in(stage / prefix.relative_to("/")) == installed
    build("make", "uninstall", f"DESTDIR={stage}")
    assert not files_in(stage)

    shutil.rmtree(source)
    shutil.rmtree(shared / "build")
    check_installation(shared, prefix)
    prefix.rename(moved)
    check_installation(shared, moved)

    flags = succeed(shared, "pkg-config", "--cflags", "--libs", moved / "lib/pkgconfig/bilge.pc").out
    (shared / "linked.c").write_text("#include <bilge.h>\nint main(void) { return !bilge_active(); }\n")
    succeed(shared, "cc", "linked.c", *shlex.split(flags), "-o", "linked")
    succeed(shared, "./linked", env={"LD_LIBRARY_PATH": str(moved / "lib")})


def test_the_release_has_every_source_file(work):
    succeed(work, "make", "-C", BUILD, "distdir", f"distdir={work / 'source'}")
    for folder in "src", "preload", "include", PROGRAMS.relative_to(SOURCE):
        sources = {name for name in files_in(SOURCE / folder) if re.search(r"(?<!\.pb-c)\.([chS]|cc)$", name)}
        assert not sources - files_in(work / "source" / folder)


def test_the_package_has_the_release_s_version(work):
    assert (SOURCE / "debian/changelog").read_text().startswith(f"bilge ({work.bilge('--version').out.split()[1]}) ")


def test_an_unsupported_platform_is_refused_plainly(work):
    succeed(work, "make", "-C", BUILD, "distdir", f"distdir={work / 'source'}")
    result = work.execute("source/configure", "CC=musl-gcc")
    assert result.status != 0 and "bilge needs x86-64 Linux with glibc" in result.err
