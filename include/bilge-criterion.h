/* BilgeTest is Criterion's Test, and also fails if its body loses a block. Outside bilge it is an
 * ordinary test. */
#ifndef BILGE_CRITERION_H
#define BILGE_CRITERION_H

#include "bilge.h"

#include <criterion/criterion.h>

/* The body is a function of its own, so that its locals are gone before the check. */
#define BILGE_TEST_WITH(body, ...)                                                                 \
    static __attribute__((__noinline__)) void body(void);                                          \
    Test(__VA_ARGS__)                                                                              \
    {                                                                                              \
        static size_t lost;                                                                        \
        bilge_check();                                                                             \
        body();                                                                                    \
        lost = bilge_check();                                                                      \
        cr_assert(lost != BILGE_FAILED, "bilge could not check for leaks");                        \
        cr_assert(lost == 0, "blocks lost: %zu", lost);                                            \
    }                                                                                              \
    static void body(void)

#define BILGE_BODY_OF(suite, name, ...) bilge_body_##suite##_##name

#define BilgeTest(...) BILGE_TEST_WITH(BILGE_BODY_OF(__VA_ARGS__, ), __VA_ARGS__)

#endif
