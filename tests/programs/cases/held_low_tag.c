/* The only pointers carry a type tag in their three low bits. One unrelated
 * block is lost.
 * lost: 1 777
 * site: lose
 * churn: also
 */
#include "case.h"

static volatile uintptr_t value[8];

static NOINLINE void hold(void)
{
    for (int tag = 1; tag < 8; tag++)
        value[tag] = (uintptr_t)parcel_new(tag) | tag;
}

static NOINLINE void verify(void)
{
    for (int tag = 1; tag < 8; tag++)
        CHECK(parcel_ok((void *)(value[tag] & ~(uintptr_t)7), value[tag] & 7));
}

int main(void)
{
    hold();
    churn_if_asked();
    verify();
    lose(DECOY);
    return done();
}
