/* Loses one block at a line of two digits, and a larger one at a line of three. */
#include "case.h"

#line 10
static NOINLINE void early(void)
{
    USE(malloc(10));
}

#line 98
static NOINLINE void late(void)
{
    USE(malloc(999600));
}

int main(void)
{
    early();
    late();
    return done();
}
