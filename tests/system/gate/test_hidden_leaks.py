"""Leaks that could hide, be blamed on the system, or lie where bilge cannot see."""
import subprocess

import pytest

from support import Workspace, functions_in

LARGE = 32 << 20


@pytest.fixture(scope="module")
def hiding(tmp_path_factory):
    return Workspace(tmp_path_factory.mktemp("hiding")).build("gate/hiding.c")


def build_text(work, name, text, *flags):
    (work / name).write_text(f'#include "case.h"\n{text}\n')
    return work.build(work / name, *flags)


def gate(work, *words):
    result = work.checking.report("gate", "--output=report.txt", "--", *words)
    result.err += (work / "report.txt").read_text()
    return result


@pytest.mark.parametrize("size", [40, 14000, 100_000, 3 << 20])
def test_a_dangling_pointer_hides_no_later_block(work, hiding, size):
    result = gate(work, hiding, "dangling", size)
    assert (result.status, result.lost) == (23, (1, size))


def test_other_sizes_do_not_end_the_delay(work, hiding):
    assert gate(work, hiding, "dangling_past_other_sizes").lost == (1, 777)


def test_reuse_is_delayed_in_a_constructor_that_runs_before_bilges(work):
    library = build_text(work, "early.c", """void *volatile stale;
        __attribute__((constructor)) static void early(void) { free(stale = malloc(DECOY)); }""", "-shared", "-fPIC")
    program = build_text(work, "p.c", "int main(void) { lose(DECOY); return done(); }", "-Wl,--no-as-needed", library)
    assert gate(work, program).lost == (1, 777)


def test_the_delay_holds_a_bounded_amount_however_many_threads_free(work, hiding):
    def peak_mb(command):
        result = work.bilge(command, "--", "/usr/bin/time", "-f", "%M", "-o", "peak", hiding, "churning_threads")
        assert result.status == 0, result
        return int((work / "peak").read_text()) >> 10
    # Each thread frees a megabyte of each size; half of that for all 32 would be 540 MB.
    assert peak_mb("gate") < peak_mb("run") + 150


def test_delayed_blocks_make_way_when_memory_runs_out(work):
    program = build_text(work, "p.c", """#include <sys/resource.h>
        int main(void) {
            setrlimit(RLIMIT_AS, &(struct rlimit){ 700 << 20, 700 << 20 });
            for (int i = 0; i < 5; i++) { void *volatile large = malloc(400 << 20); CHECK(large); free(large); }
            return done();
        }""")
    assert gate(work, program).status == 0


def test_a_number_among_numbers_hides_no_large_block(work, hiding):
    result = gate(work, hiding, "numbers", LARGE // 3)
    assert (result.status, result.lost) == (23, (1, LARGE))


@pytest.mark.parametrize("words", [("numbers", 0), ("numbers", 16), ("numbers", LARGE), ("slack", 1),
                                   ("numbers_and_tagged_pointer", LARGE // 3)], ids=str)
def test_what_may_be_a_real_pointer_still_keeps_its_block(work, hiding, words):
    result = gate(work, hiding, *words)
    assert (result.status, result.lost, result.process["possible"]["blocks"]) == (0, (0, 0), 1)


@pytest.mark.parametrize("size", [136, 1040, 20000, 20008, 1 << 20])
def test_what_realloc_cut_off_holds_nothing(work, hiding, size):
    assert gate(work, hiding, "cut_off", size).lost == (1, 777)


def test_a_pointer_into_slack_that_was_never_asked_about_holds_nothing(work, hiding):
    assert gate(work, hiding, "slack", 0).lost == (1, 777)


def test_a_block_that_was_overrun_by_a_byte_is_still_lost(work, hiding):
    assert gate(work, hiding, "overflowed", 24).lost == (1, 24)


@pytest.mark.parametrize("threads, handler", [(0, 0), (1, 0), (0, 8)])
@pytest.mark.parametrize("call", range(4))
def test_the_latest_block_of_a_program_that_signals_itself(work, hiding, call, threads, handler):
    assert gate(work, hiding, "signal_self", 2 * call + threads + handler).lost == (2, 2 * 777)


def losses(result):
    return [(process["ending"], process["lost"]["bytes"]) for process in result.processes]


def test_each_image_answers_for_what_it_lost_before_exec(work, hiding):
    result = gate(work, hiding, "exec_after_loss", hiding, "exec_after_loss", hiding, "dangling", 40)
    assert (result.status, losses(result)) == (23, [("returned", 40), ("replaced", 777), ("replaced", 777)])


def test_a_forked_child_answers_for_its_own_loss_before_exec(work, hiding):
    result = gate(work, hiding, "exec_in_child", "/bin/true")
    assert losses(result) == [("returned", 100), ("returned", 0), ("replaced", 777)]


def test_a_loss_before_a_failed_exec_is_counted_once(work, hiding):
    (work / "junk").write_bytes(b"\0junk")
    (work / "junk").chmod(0o755)
    assert losses(gate(work, hiding, "exec_after_loss", work / "junk")) == [("returned", 777)]


def test_what_an_exec_cuts_short_is_only_listed(work, hiding):
    result = gate(work, hiding, "exec_while_in_use", "/bin/true")
    assert (result.status, losses(result)) == (0, [("returned", 0), ("replaced", 777)])


def test_a_thread_with_no_frame_of_the_users_is_named_for_its_starter(work, hiding):
    result = gate(work, hiding, "threads")
    starters = {"end_in_jump", "end_in_jump_too", "run_thread"}
    found = [(starters & set(functions_in(leak["stack"])), leak["blocks"]) for leak in result.process["leaks"]]
    assert result.status == 23 and sorted((*names, blocks) for names, blocks in found) == [
        (name, 20) for name in sorted(starters)]


def test_a_plugin_is_named_after_thousands_of_loads(work):
    plugin = build_text(work, "plugin.c", "void work(int leak) { leak ? lose(77) : free(block(77, 0)); USE(0); }",
                        "-shared", "-fPIC")
    program = build_text(work, "p.c", """int main(int argc, char **argv) {
            for (int round = 2000; round--;) {
                void *plugin = dlopen(argv[1], RTLD_NOW), (*work)(int) = dlsym(plugin, "work");
                work(round == 0);
                dlclose(plugin);
                void *page = (void *)((uintptr_t)work & -4096);
                mmap(page, 4096, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0);
            }
            return done();
        }""")
    result = gate(work, program, plugin)
    assert result.status == 23 and "work" in functions_in(result.process["leaks"][0]["stack"])


NESTED = """static NOINLINE void *inner(void) { void *made = malloc(10); CHECK(made); return made; }
    static NOINLINE void outer(void) { USE(inner()); }
    int main(void) { outer(); return done(); }"""


@pytest.mark.parametrize("flags", ["-Wl,--no-eh-frame-hdr", "-fno-asynchronous-unwind-tables",
                                   "-fno-asynchronous-unwind-tables -no-pie -ffunction-sections -Wl,--gc-sections"])
def test_stacks_come_from_the_other_unwind_tables(work, flags):
    result = gate(work, build_text(work, "p.c", NESTED, *flags.split()))
    assert functions_in(result.process["leaks"][0]["stack"])[:3] == ["inner", "outer", "main"]
    assert "cut short" not in result.err


def test_a_stack_with_no_table_says_that_it_was_cut(work):
    result = gate(work, build_text(work, "p.c", NESTED, "-fno-asynchronous-unwind-tables", "-g0"))
    assert result.status == 23 and "no unwind table" in result.err


@pytest.mark.parametrize("flags", [[], ["-s"], ["-rdynamic"]], ids=str)
def test_a_prefixed_jemalloc_is_no_pass(work, flags):
    archive = subprocess.check_output(["cc", "-print-file-name=libjemalloc_pic.a"], text=True).strip()
    names = ["malloc", "calloc", "realloc", "free", "posix_memalign", "aligned_alloc", "memalign", "valloc"]
    work.execute("objcopy", *(f"--redefine-sym={name}=je_{name}" for name in names), archive, "own.a")
    program = build_text(work, "p.c", "void *je_malloc(size_t); int main(void) { USE(je_malloc(9)); return done(); }",
                         work / "own.a", "-lm", *flags)
    result = gate(work, program)
    assert result.status == 125 and "MALLOC=libc" in result.err and "no leaks" not in result.err


OPERATORS = {
    "pool": (125, "static char pool[1 << 20], *next = pool; return (next += 4096);"),
    "mapping": (125, "return map_anonymous(size, MAP_PRIVATE);"),
    "jump": (0, "return malloc(size);"),
    "helper": (0, "return block(size, 0);"),
    "pointer": (0, "static void *(*volatile get)(size_t) = malloc; void *made = get(size); CHECK(made); return made;"),
}


@pytest.mark.parametrize("way", OPERATORS)
def test_an_operator_new_that_bypasses_malloc_is_no_pass(work, way):
    status, body = OPERATORS[way]
    program = build_text(work, "p.cc", f"""#include <string>
        NOINLINE void *operator new(size_t size) {{ {body} }}
        std::string *volatile kept;
        int main() {{ kept = new std::string(100, 'x'); return done(); }}""")
    result = gate(work, program)
    assert result.status == status and ("operator new" in result.err) == (status != 0)


@pytest.mark.parametrize("closed", [0, 1])
def test_another_namespace_is_no_pass(work, hiding, closed):
    result = gate(work, hiding, "other_namespace", closed)
    assert result.status == 125 and "dlmopen" in result.err


def test_leaks_are_still_shown_beside_a_blind_spot(work):
    program = build_text(work, "p.c", 'int main(void) { dlmopen(LM_ID_NEWLM, "libm.so.6", RTLD_NOW); lose(DECOY); }')
    result = work.bilge("run", "--", program)
    assert "777 bytes" in result.err and "dlmopen" in result.err


@pytest.mark.parametrize("limit", ["RLIMIT_AS", "RLIMIT_DATA"])
def test_a_descendant_with_no_memory_for_its_check_is_no_pass(work, hiding, limit):
    program = build_text(work, "p.c", f"""#include <sys/resource.h>
        int main(void) {{ return setrlimit({limit}, &(struct rlimit){{ 1, 1 }}); }}""")
    result = gate(work, "sh", "-c", f"{hiding} nothing; {program}; true")
    assert result.status == 125 and "no memory" in result.err


@pytest.mark.parametrize("body, status", [
    ("static char pool[1 << 20], *next = pool; return (next += 8192);", 125),
    ('static void *(*real)(size_t); if (!real) real = dlsym(RTLD_NEXT, "malloc"); return real(size);', 0),
    ("return map_anonymous(size, MAP_PRIVATE);", 125),
], ids=["pool", "forwarding", "mapping"])
def test_a_malloc_of_its_own_is_noticed_though_some_blocks_are_bilges(work, body, status):
    program = build_text(work, "p.c", f"""NOINLINE void *malloc(size_t size) {{ {body} }}
        void *volatile kept[2];
        int main(void) {{ kept[0] = malloc(1); kept[1] = aligned_alloc(64, 64); return 0; }}""")
    assert gate(work, program).status == status


@pytest.mark.parametrize("body, status", [
    ("static char *next; if (!next) next = map_anonymous(1 << 20, MAP_PRIVATE); return (next += size);", 125),
    ("return sbrk(size);", 125),
    ("return size < 1 << 20 ? malloc(size) : map_anonymous(size, MAP_PRIVATE);", 0),
], ids=["mapping", "sbrk", "wrapper"])
def test_an_unknown_malloc_under_a_prefix_is_no_pass(work, body, status):
    program = build_text(work, "p.c", f"""static NOINLINE void *own_malloc(size_t size) {{ {body} }}
        void *volatile kept;
        int main(void) {{ kept = own_malloc(64); return done(); }}""")
    assert gate(work, program).status == status


LEAVING = """#include <fcntl.h>
    #include <sys/syscall.h>
    static char *words[] = { "true", NULL };
    static int file;
    static NOINLINE void litter(void) {
        void *volatile copies[512], *lost = malloc(DECOY);
        for (int i = 0; i < 512; i++) copies[i] = lost;
    }
    static NOINLINE char *copy(const char *text) { return strdup(text); }
    static NOINLINE char **list(void) { char **made = calloc(2, sizeof *made); *made = copy("A=1"); return made; }
    int main(void) { file = open("/bin/true", O_RDONLY | O_CLOEXEC); %s; return 1; }"""


def leaving(work, statements):
    return build_text(work, "p.c", LEAVING % statements, "-Wl,-z,now")


@pytest.mark.parametrize("call", [
    'execl("/bin/true", "true", NULL)', 'execlp("true", "true", NULL)', 'execle("/bin/true", "true", NULL, environ)',
    'execv("/bin/true", words)', 'execvp("true", words)', 'execve("/bin/true", words, environ)',
    'execvpe("true", words, environ)', 'execveat(AT_FDCWD, "/bin/true", words, environ, 0)',
    'fexecve(file, words, environ)', 'syscall(SYS_execve, "/bin/true", words, environ)',
    '_exit(0)', 'quick_exit(0)', 'syscall(SYS_exit_group, 0)', 'syscall(SYS_exit, 0)'])
def test_dead_frames_hide_nothing_from_the_call_that_leaves(work, call):
    result = gate(work, leaving(work, f"litter(); {call}"))
    assert (result.status, losses(result)[-1][1]) == (23, 777)


@pytest.mark.parametrize("call", [
    'execl("/bin/true", "true", NULL)',
    'execle(copy("/bin/true"), copy("a"), copy("b"), copy("c"), NULL, list())',
    'execle(copy("/bin/true"), copy("a"), copy("b"), copy("c"), copy("d"), copy("e"), copy("f"), NULL, list())',
    'execve(copy("/bin/true"), list(), list())'])
def test_a_clean_program_that_ends_in_exec_passes(work, call):
    result = work.report("gate", "--strict", "--", leaving(work, call))
    assert (result.status, losses(result)) == (0, [("returned", 0), ("replaced", 0)])


def test_a_static_program_is_not_forgotten_for_the_one_that_it_runs(work, hiding):
    (work / "static.c").write_text('#include <unistd.h>\nint main(void) { execl("/bin/true", "true", NULL); }')
    static = work.build(work / "static.c", "-static")
    spawner = build_text(work, "p.c", """#include <spawn.h>
        int main(int argc, char **argv) {
            pid_t child;
            CHECK(posix_spawn(&child, argv[1], NULL, NULL, argv + 1, environ) == 0);
            expect_exit(child, 0);
        }""")
    for command in [static], ["sh", "-c", f"{hiding} nothing; {static}; true"], [spawner, static]:
        result = gate(work, *command)
        assert result.status == 125 and "statically linked" in result.err


def test_an_exec_that_bypasses_libc_is_no_pass(work, hiding):
    program = build_text(work, "p.c", """int main(int argc, char **argv) {
            static char text[1 << 20], *entries[4096];
            size_t size = fread(text, 1, sizeof text, fopen("/proc/self/environ", "r")), count = 0;
            for (char *at = text; at < text + size; at += strlen(at) + 1) entries[count++] = at;
            __asm__ volatile("syscall" : : "a"(59), "D"(argv[1]), "S"(argv + 1), "d"(entries) : "memory");
        }""")
    result = gate(work, program, hiding, "nothing")
    assert result.status == 125 and "direct system call" in result.err


POPEN = """FILE *volatile kept;
    static NOINLINE void ask(void) { FILE *stream = popen("echo hi", "r"); CHECK(stream && getc(stream) == 'h'); }
    int main(void) {
        for (int i = 0; i < 20; i++) {
            ask();
            if (i == 10) kept = popen("exit 3", "r");
        }
        stdin = popen("true", "r");
        scrub();
        %s
        return done();
    }"""


def test_lost_streams_of_popen_fail_the_gate(work):
    result = gate(work, build_text(work, "p.c", POPEN % ""))
    assert result.status == 23 and "lost stream" in result.err
    assert sum(stream["blocks"] for stream in result.process["unclosed"]) == 20


def test_lost_streams_of_popen_are_neither_closed_nor_reclaimed(work):
    program = build_text(work, "p.c", "#include <fcntl.h>\n" + POPEN % """
        for (int i = 0; i < 20000; i++) lose(16 << (i % 10));
        for (int number = 3; number < 25; number++) CHECK(fcntl(number, F_GETFD) >= 0);
        CHECK(pclose(popen("true", "r")) == 0 && WEXITSTATUS(pclose(kept)) == 3);""")
    result = work.report("collect", "--close-streams", "--threshold=1M", "--", program)
    assert (result.status, result.out) == (0, "ok\n") and result.process["collector"]["collections"] > 2
    assert sum(stream["blocks"] for stream in result.process["unclosed"]) == 20
