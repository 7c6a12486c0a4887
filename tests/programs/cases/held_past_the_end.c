/* Buffers of 16 to 256 bytes are known only by the address one past their last
 * byte. One unrelated block is lost.
 * lost: 1 777
 * site: lose
 * churn: also
 */
#include "case.h"

enum { BUFFERS = 16 };
static char *volatile end[BUFFERS];

static NOINLINE void hold(void)
{
    for (int i = 0, size = 16; i < BUFFERS; i++, size += 16)
        end[i] = (char *)block(size, i) + size;
}

static NOINLINE void verify(void)
{
    for (int i = 0, size = 16; i < BUFFERS; i++, size += 16)
        CHECK(intact(end[i] - size, size, i));
}

int main(void)
{
    hold();
    churn_if_asked();
    verify();
    lose(DECOY);
    return done();
}
