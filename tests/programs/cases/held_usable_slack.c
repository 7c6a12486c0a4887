/* The only pointer sits in the last word that malloc_usable_size grants, which
 * may lie beyond the requested size. One unrelated block is lost.
 * lost: 1 777
 * site: lose
 * churn: also
 */
#include "case.h"
#include <malloc.h>

static void **volatile table;

static NOINLINE size_t last_word(void)
{
    CHECK(malloc_usable_size(table) >= 25);
    return malloc_usable_size(table) / sizeof(void *) - 1;
}

static NOINLINE void hold(void)
{
    CHECK(table = malloc(25));
    memset(table, 0, malloc_usable_size(table));
    table[last_word()] = parcel_new(1);
}

static NOINLINE void verify(void)
{
    CHECK(parcel_ok(table[last_word()], 1));
}

int main(void)
{
    hold();
    churn_if_asked();
    verify();
    lose(DECOY);
    return done();
}
