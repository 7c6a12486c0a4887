/* LeakSanitizer's runtime calls, as a program that may run without them declares them. */
#include "scenario.h"

#include <sanitizer/lsan_interface.h>

#pragma weak __lsan_disable
#pragma weak __lsan_enable
#pragma weak __lsan_ignore_object
#pragma weak __lsan_register_root_region
#pragma weak __lsan_unregister_root_region
#pragma weak __lsan_do_leak_check
#pragma weak __lsan_do_recoverable_leak_check

static volatile uintptr_t hidden;

static void *lose_decoy(void *unused)
{
    lose(DECOY);
    scrub();
    return unused;
}

SCENARIO(disable_nests_and_is_for_one_thread)
{
    __lsan_disable();
    __lsan_disable();
    __lsan_enable();
    lose(10);
    lose(100000);
    join(start(lose_decoy));
    __lsan_enable();
}

SCENARIO(ignore_takes_an_interior_address)
{
    __lsan_ignore_object(parcel_new(1)->data);
    __lsan_ignore_object((const void *)&hidden);
    __lsan_disable();
    __lsan_enable();
    lose(DECOY);
}

SCENARIO(a_root_region_keeps_what_it_points_to)
{
    struct parcel **holder = calloc(1, DECOY);
    *holder = parcel_new(1);
    __lsan_register_root_region(holder, 8);
    __lsan_register_root_region(holder, 8);
    __lsan_unregister_root_region(holder, 8);
}

static NOINLINE void hide_block(void)
{
    hidden = HIDE(block(10, 0));
}

SCENARIO(the_recoverable_check_repeats)
{
    CHECK(!__lsan_do_recoverable_leak_check());
    hide_block();
    scrub();
    CHECK(__lsan_do_recoverable_leak_check() && __lsan_do_recoverable_leak_check());
    free(REVEAL(hidden));
    CHECK(!__lsan_do_recoverable_leak_check());
    lose(DECOY);
}

SCENARIO(the_one_check_replaces_the_last)
{
    lose(DECOY);
    scrub();
    __lsan_do_leak_check();
    lose(10);
    scrub();
    __lsan_do_leak_check();
}

SCENARIO(print_the_recoverable_check)
{
    lose(DECOY);
    scrub();
    printf("%d ", __lsan_do_recoverable_leak_check());
}

SCENARIO(enable_too_often)
{
    __lsan_enable();
}

SCENARIO(unregister_another_region)
{
    __lsan_register_root_region((const void *)&hidden, 8);
    __lsan_unregister_root_region((const void *)&hidden, 4);
}
