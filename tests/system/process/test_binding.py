"""With bilge loaded, each name still means what it meant, and the program still starts."""
import pytest

from support.scenarios import DECOY, check

ALLOCATORS = {"tcmalloc": ["-ltcmalloc_minimal"], "mimalloc": ["-DMIMALLOC", "-lmimalloc"]}


@pytest.mark.parametrize("versions", ["old", "none"])
def test_old_versions_keep_their_behaviour(work, versions):
    (work / "script").write_text("exit 7\n")
    (work / "script").chmod(0o755)
    command = [work.build("binding/old_versions.c")]
    if versions == "none":
        command.append(work.build("binding/old_versions.c", "-DPLUGIN", "-shared", "-fPIC", "-nostdlib", name="old.so"))
    result = check(work, *command)
    assert result.lost == DECOY
    assert [process["checked"] for process in result.processes] == [True] * 3


def with_allocator(work, allocator, *flags, **options):
    return work.build("binding/own_calls.c", "-Wl,--no-as-needed", *ALLOCATORS[allocator], *flags, **options)


@pytest.mark.parametrize("allocator", ALLOCATORS)
def test_an_allocator_library_is_replaced(work, allocator):
    result = work.bilge("gate", with_allocator(work, allocator, "-DNEVER"))
    assert (result.status, result.out) == (23, "ok\n") and "777 bytes in 1 block" in result.err


@pytest.mark.parametrize("allocator", ALLOCATORS)
@pytest.mark.parametrize("late", [False, True])
def test_unless_the_program_uses_its_own_calls(work, allocator, late):
    command = [with_allocator(work, allocator, "-DLATE" if late else "-Wl,-z,now")]
    if late:
        command.append(with_allocator(work, allocator, "-DPLUGIN", "-shared", "-fPIC", name="plugin.so"))
    assert allocator in check(work, *command).process["cause"]
    assert work.bilge("gate", *command).status == 125
    assert work.preload(*command).out == "ok\n"


@pytest.mark.parametrize("way", ["variable", "linked", "option"])
def test_an_audited_program_is_checked(work, way):
    auditor = work.build("binding/auditor.c", "-shared", "-fPIC")
    program = work.build("cases/held_static_tls.c", *[f"-Wl,--audit={auditor}"] * (way == "linked"))
    prefix = {"variable": ["env", f"LD_AUDIT={auditor}"], "linked": [],
              "option": ["/lib64/ld-linux-x86-64.so.2", "--audit", auditor]}[way]
    assert check(work, *prefix, program).processes[-1]["lost"]["bytes"] == 777


@pytest.mark.parametrize("own", [{}, {"GLIBC_TUNABLES": "glibc.rtld.optional_static_tls=600:glibc.rtld.nns=2"}])
def test_and_keeps_its_environment(work, own):
    environment = {"LD_AUDIT": str(work.build("binding/auditor.c", "-shared", "-fPIC"))} | own
    command = ["awk", 'BEGIN { system("env | sort") }']
    native = work.execute(*command, env=environment)
    result = work.report("run", *command, env=environment)
    assert result.out == native.out and all(process["checked"] for process in result.processes)


@pytest.mark.parametrize("directly", [False, True])
def test_a_program_with_an_older_glibc_runs_and_is_listed(work, directly):
    loader = work.build("binding/old_loader.c", "-shared", "-fPIC", "-nostdlib", "-fno-stack-protector", "-e_start",
                        name="ld-2.31.so")
    program = loader if directly else work.build("launch/leak.c", f"-Wl,--dynamic-linker={loader}")
    result = work.report("run", program)
    assert result.status == 0 and "older than 2.35" in result.process["cause"]
