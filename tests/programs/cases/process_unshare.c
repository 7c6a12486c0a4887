/* A single-threaded program calls unshare(CLONE_NEWUSER), which policy may
 * refuse but which gives EINVAL only if there is a second thread. One unrelated
 * block is lost.
 * lost: 1 777
 * site: lose
 * churn: also
 */
#include "case.h"
#include <sched.h>

static struct parcel *volatile kept;

int main(void)
{
    kept = parcel_new(1);
    churn_if_asked();
    CHECK(unshare(CLONE_NEWUSER) == 0 || errno != EINVAL);
    churn_if_asked();
    CHECK(parcel_ok(kept, 1));
    lose(DECOY);
    return done();
}
