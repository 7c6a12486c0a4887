/* An alternate signal stack comes from malloc, and only the kernel remembers
 * its address. One unrelated block is lost.
 * lost: 1 777
 * site: lose
 * churn: also
 */
#include "case.h"

enum { STACK = 64 * 1024 };

static NOINLINE void hold(void)
{
    stack_t alt = { .ss_sp = block(STACK, 1), .ss_size = STACK };
    CHECK(sigaltstack(&alt, NULL) == 0);
}

/* Signal frames grow down from the top, so the low end stays as filled. */
static NOINLINE void verify(void)
{
    for (int i = 0; i < 8; i++) {
        void *other = block(STACK, 2);
        stack_t alt;
        CHECK(sigaltstack(NULL, &alt) == 0 && alt.ss_size == STACK);
        CHECK(alt.ss_sp != other && intact(alt.ss_sp, 4096, 1));
        free(other);
    }
}

int main(void)
{
    hold();
    churn_if_asked();
    verify();
    lose(DECOY);
    return done();
}
