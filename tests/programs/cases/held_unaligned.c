/* The only pointer is at offset 3 of a packed struct on the heap. One unrelated
 * block is lost.
 * lost: 1 777
 * site: lose
 * churn: also
 */
#include "case.h"

struct __attribute__((packed)) record {
    char kind;
    short length;
    void *payload;
};
static struct record *volatile record;

static NOINLINE void hold(void)
{
    CHECK(record = malloc(sizeof *record));
    *record = (struct record){ 'p', 512, parcel_new(1) };
}

static NOINLINE void verify(void)
{
    CHECK(record->kind == 'p' && parcel_ok(record->payload, 1));
}

int main(void)
{
    hold();
    churn_if_asked();
    verify();
    lose(DECOY);
    return done();
}
