/* The main thread ends with pthread_exit, and the process must end when the one
 * remaining thread returns. One unrelated block is lost.
 * lost: 1 777
 * site: lose
 * churn: also
 */
#include "case.h"

static pthread_t main_thread;
static struct parcel *volatile kept;

static void *survivor(void *unused)
{
    join(main_thread);
    churn_if_asked();
    CHECK(parcel_ok(kept, 1));
    lose(DECOY);
    done();
    return unused;
}

int main(void)
{
    main_thread = pthread_self();
    start(survivor);
    kept = parcel_new(1);
    scrub();
    pthread_exit(NULL);
}
