/* The last copy of a pointer is in a dead frame on an alternate signal stack, in the bss.
 * lost: 1 300
 * site: handler
 */
#include "case.h"

static char area[128 * 1024];

static void handler(int sig UNUSED)
{
    void *volatile copy = block(300, 1);
    CHECK(intact(copy, 300, 1));
}

int main(void)
{
    stack_t alt = { .ss_sp = area, .ss_size = sizeof area };
    struct sigaction act = { .sa_handler = handler, .sa_flags = SA_ONSTACK };
    CHECK(sigaltstack(&alt, NULL) == 0 && sigaction(SIGUSR1, &act, NULL) == 0);
    CHECK(raise(SIGUSR1) == 0);
    return done();
}
