/* confine "CALL..." COMMAND...: runs a command under a filter that it knows nothing of, and that
 * kills on all other calls. */
#include "case.h"

#include <seccomp.h>

int main(int argc, char **argv)
{
    CHECK(argc > 2);
    scmp_filter_ctx filter = seccomp_init(SCMP_ACT_KILL_PROCESS);
    for (char *name; (name = strsep(&argv[1], " "));)
        if (seccomp_syscall_resolve_name(name) >= 0)
            CHECK(seccomp_rule_add(filter, SCMP_ACT_ALLOW, seccomp_syscall_resolve_name(name), 0) ==
                  0);
    CHECK(seccomp_load(filter) == 0);
    execv(argv[2], argv + 2);
    return 127;
}
