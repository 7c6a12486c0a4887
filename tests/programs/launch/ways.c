/* ways WAY PROGRAM ARGUMENT: clears the environment, and runs the program in one of libc's ways. */
#include "case.h"

#include <spawn.h>
#include <sys/syscall.h>
#include <wordexp.h>

static char *way, *words[3], *empty[] = { NULL };

static int is(const char *name)
{
    return strcmp(way, name) == 0;
}

static void exec_on_signal(int number UNUSED)
{
    execve(words[0], words, empty);
}

/* As a crash handler might: 8 KiB beyond the kernel's frame, above a guard page. */
static void exec_from_small_stack(void)
{
    size_t size = (size_t)sysconf(_SC_MINSIGSTKSZ) + 8192;
    char *guard = map_anonymous(4096 + size, MAP_PRIVATE);
    CHECK(mprotect(guard, 4096, PROT_NONE) == 0);
    CHECK(sigaltstack(&(stack_t){ .ss_sp = guard + 4096, .ss_size = size }, NULL) == 0);
    sigaction(SIGUSR1, &(struct sigaction){ .sa_handler = exec_on_signal, .sa_flags = SA_ONSTACK },
              NULL);
    raise(SIGUSR1);
}

static void replace_image(void)
{
    if (is("execve"))
        execve(words[0], words, NULL);
    if (is("execv"))
        execv(words[0], words);
    if (is("execvp"))
        execvp(words[0], words);
    if (is("execvpe"))
        execvpe(words[0], words, empty);
    if (is("execl"))
        execl(words[0], words[0], words[1], NULL);
    if (is("execlp"))
        execlp(words[0], words[0], words[1], NULL);
    if (is("execle"))
        execle(words[0], words[0], words[1], NULL, empty);
    if (is("fexecve"))
        fexecve(open(words[0], O_PATH), words, empty);
    if (is("execveat"))
        execveat(AT_FDCWD, words[0], words, empty, 0);
    if (is("handler"))
        exec_from_small_stack();
}

static pid_t start_child(void)
{
    pid_t child = 0;
    if (is("posix_spawn"))
        CHECK(posix_spawn(&child, words[0], NULL, NULL, words, empty) == 0);
    if (is("posix_spawnp"))
        CHECK(posix_spawnp(&child, words[0], NULL, NULL, words, NULL) == 0);
    if (strstr(way, "pidfd_spawn")) {
        __typeof__(&posix_spawn) spawn = dlsym(RTLD_DEFAULT, way);
        siginfo_t end;
        if (!spawn)
            exit(77);
        CHECK(spawn(&child, words[0], NULL, NULL, words, empty) == 0);
        CHECK(waitid(P_PIDFD, child, &end, WEXITED | WNOWAIT) == 0);
        child = end.si_pid;
    }
    if (is("vfork") && (child = vfork()) == 0)
        _exit(execve(words[0], words, empty));
    if (child == 0 && (child = fork()) == 0) {
        replace_image();
        _exit(1);
    }
    return child;
}

/* What the expansion sets stays set, and nothing else. */
static void expand(const char *command)
{
    char text[4200];
    wordexp_t result;
    CHECK(setenv("EMPTY", "", 1) == 0);
    CHECK(wordexp("${EMPTY:=1}$(true)", &result, 0) == 0 && !environ[1]);
    snprintf(text, sizeof text, "\"$(%s)\" ${NEW:=2}", command);
    CHECK(wordexp(text, &result, WRDE_REUSE) == 0 && !environ[2]);
    CHECK(strcmp(environ[0], "EMPTY=1") == 0 && strcmp(environ[1], "NEW=2") == 0);
    puts(result.we_wordv[0]);
    wordfree(&result);
}

int main(int argc UNUSED, char **argv)
{
    way = argv[1];
    words[0] = argv[2];
    words[1] = argv[3];
    if (is("syscall")) /* as Go does, with the environment that the kernel gave */
        syscall(SYS_execve, words[0], words, argv + argc + 1);
    clearenv();

    char line[4096];
    snprintf(line, sizeof line, "'%s' '%s'", words[0], words[1]);
    if (is("system")) {
        CHECK(system(NULL) && system(line) == 0);
        CHECK(system("test $0 = sh && test $# = 0 && exit 7") == W_EXITCODE(7, 0));
    } else if (is("popen")) {
        FILE *stream = popen(line, "r");
        while (fgets(line, sizeof line, stream))
            fputs(line, stdout);
        CHECK(pclose(stream) == 0);
    } else if (is("wordexp")) {
        expand(line);
    } else {
        expect_exit(start_child(), 0);
    }
    return 0;
}
