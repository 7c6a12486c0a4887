/* The only pointers are in MAP_SHARED mappings, one anonymous and one of a
 * memory file. One unrelated block is lost.
 * lost: 1 777
 * site: lose
 * churn: also
 */
#include "case.h"

static void **anonymous, **file;

static NOINLINE void hold(void)
{
    int fd = memfd_create("table", 0);
    CHECK(fd >= 0 && ftruncate(fd, 65536) == 0);
    file = mmap(NULL, 65536, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    CHECK(file != MAP_FAILED && close(fd) == 0);
    anonymous = map_anonymous(65536, MAP_SHARED);
    anonymous[5000] = parcel_new(1);
    file[5000] = parcel_new(2);
}

static NOINLINE void verify(void)
{
    CHECK(parcel_ok(anonymous[5000], 1) && parcel_ok(file[5000], 2));
}

int main(void)
{
    hold();
    churn_if_asked();
    verify();
    lose(DECOY);
    return done();
}
