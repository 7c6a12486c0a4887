/* One test that leaks, among others that do not. */
#include <bilge-criterion.h>

#include <stdlib.h>

static void *volatile pointer;

static void lose_in_set_up(void)
{
    pointer = malloc(1);
    pointer = NULL;
}

BilgeTest(widgets, tidy)
{
    pointer = malloc(10);
    cr_assert_not_null(pointer);
    free(pointer);
}

BilgeTest(widgets, takes_options, .init = lose_in_set_up)
{
    cr_assert_null(pointer);
}

BilgeTest(widgets, leaky)
{
    void *volatile local = malloc(10);
    cr_assert_not_null(local);
}
