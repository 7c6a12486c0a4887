/* The only pointers have their top 16 bits in use: one holds a version counter
 * there and one is boxed in a NaN. One unrelated block is lost.
 * lost: 1 777
 * site: lose
 * churn: also
 */
#include "case.h"

#define ADDRESS 0x0000ffffffffffffULL

static volatile uint64_t versioned;
static volatile union {
    double number;
    uint64_t bits;
} boxed;

static NOINLINE void hold(void)
{
    versioned = (uintptr_t)parcel_new(1) | 0x1234ULL << 48;
    boxed.bits = (uintptr_t)parcel_new(2) | 0xfffcULL << 48;
}

static NOINLINE void verify(void)
{
    CHECK(versioned >> 48 == 0x1234 && parcel_ok((void *)(versioned & ADDRESS), 1));
    CHECK(boxed.number != boxed.number && parcel_ok((void *)(boxed.bits & ADDRESS), 2));
}

int main(void)
{
    hold();
    churn_if_asked();
    verify();
    lose(DECOY);
    return done();
}
