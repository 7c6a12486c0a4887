/* Something to break in, between collections. */
#include "scenario.h"

static NOINLINE int landmark(int round)
{
    int doubled = round * 2;
    USE(&doubled);
    return doubled;
}

SCENARIO(rounds)
{
    pthread_t waster = waste_in_background();
    for (int round = 1; round <= 3; round++) {
        CHECK(landmark(round) == 2 * round);
        nap(5);
    }
    join(waster);
    /* A collection that met a breakpoint has put off the next. */
    nap(1000 * wasting);
    waste();
}
