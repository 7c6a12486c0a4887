/* Arrays of doubles are indexed from 1, as in old numerical code, so only the
 * address 8 bytes before each is kept. One unrelated block is lost.
 * lost: 1 777
 * site: lose
 * churn: also
 */
#include "case.h"

enum { VECTORS = 8 };
static double *volatile vector[VECTORS];

static NOINLINE void hold(void)
{
    for (int v = 0, n = 4; v < VECTORS; v++, n += 4) {
        vector[v] = (double *)((uintptr_t)block(n * sizeof(double), 0) - sizeof(double));
        for (int i = 1; i <= n; i++)
            vector[v][i] = v + i / 2.0;
    }
}

static NOINLINE void verify(void)
{
    for (int v = 0, n = 4; v < VECTORS; v++, n += 4)
        for (int i = 1; i <= n; i++)
            CHECK(vector[v][i] == v + i / 2.0);
}

int main(void)
{
    hold();
    churn_if_asked();
    verify();
    lose(DECOY);
    return done();
}
