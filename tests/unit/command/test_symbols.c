#include "report/support/printable.h"
#include "report/symbols/ranges.h"
#include "report/symbols/result_flow.h"

#include <criterion/criterion.h>
#include <stdlib.h>
#include <string.h>

enum { SPACE = 500, RBX = 3 };

/* Adds ranges within ranges, and paints each address with the innermost. */
static void nest(struct pool *pool, struct ranges *ranges, void **paint, uint64_t start,
                 uint64_t end)
{
    while (start < end && random() % 4) {
        uint64_t first = start + (uint64_t)random() % (end - start);
        uint64_t last = first + 1 + (uint64_t)random() % (end - first);
        void *value = pool_allocate(pool, 1, 1);
        ranges_add(pool, ranges, first, last, value);
        for (uint64_t address = first; address < last; address++)
            paint[address] = value;
        nest(pool, ranges, paint, first, last);
        start = last;
    }
}

Test(symbols, the_innermost_range_is_found)
{
    for (unsigned seed = 0; seed < 200; seed++) {
        struct pool *pool = pool_new();
        struct ranges ranges = { 0 };
        void *paint[SPACE] = { 0 };
        srandom(seed);
        nest(pool, &ranges, paint, 1, SPACE - 1);
        ranges_sort(&ranges);
        for (uint64_t address = 0; address < SPACE; address++) {
            const struct range *found = ranges_find(&ranges, address);
            cr_assert_eq(found ? found->value : NULL, paint[address]);
        }
        pool_free(pool);
    }
}

struct walk {
    const char *code;
    size_t size;
    struct holders last;
};

static const uint8_t *code_at(void *context, uint64_t address, size_t *size)
{
    const struct walk *walk = context;
    *size = walk->size - address;
    return address < walk->size ? (const uint8_t *)walk->code + address : NULL;
}

static void remember(void *context, const struct holders *holders)
{
    ((struct walk *)context)->last = *holders;
}

static struct walk walk;

#define RETURNS_RESULT(bytes)                                                                      \
    (walk = (struct walk){ .code = (bytes), .size = sizeof(bytes) - 1 },                           \
     follow_result(&(struct flow_client){ code_at, remember, &walk }, 0))

#define MOV_RBX_RAX "\x48\x89\xc3"
#define MOV_RAX_RBX "\x48\x89\xd8"
#define CALL "\xe8\0\0\0\0"
#define RET "\xc3"

Test(symbols, a_result_is_followed_through_copies)
{
    cr_assert(RETURNS_RESULT(RET));
    cr_assert(RETURNS_RESULT(MOV_RBX_RAX CALL MOV_RAX_RBX RET));
    cr_assert_eq(walk.last.registers, 1 << FLOW_RAX | 1 << RBX);
    /* mov [rbp-8], rax; call; mov rax, [rbp-8]; leave */
    cr_assert(RETURNS_RESULT("\x48\x89\x45\xf8" CALL "\x48\x8b\x45\xf8\xc9" RET));
}

Test(symbols, a_result_that_may_have_changed_is_not_followed)
{
    cr_assert_not(RETURNS_RESULT(CALL RET));
    cr_assert_not(RETURNS_RESULT("\x48\x83\xc0\x10" RET));     /* add rax, 16 */
    cr_assert_not(RETURNS_RESULT("\x48\x8d\x40\x08" RET));     /* lea rax, [rax+8] */
    cr_assert_not(RETURNS_RESULT("\x89\xc0" RET));             /* mov eax, eax */
    cr_assert_not(RETURNS_RESULT("\x48\xf7\xd0" RET));         /* not rax, which is unknown */
    cr_assert_not(RETURNS_RESULT("\x48\x85\xc0\x75\x01" RET)); /* only if it is NULL */
}

Test(symbols, any_bytes_become_printable)
{
    static const char *const cases[][2] = {
        { "plain \xc3\xa9 \xf0\x9f\x9a\xa2", "plain \xc3\xa9 \xf0\x9f\x9a\xa2" },
        { "\033[2J\n", "\\x1b[2J\\x0a" },
        { "\xff \xc3", "\\xff \\xc3" },
        { "\xc0\xaf", "\\xc0\\xaf" },
        { "\xed\xa0\x80", "\\xed\\xa0\\x80" },
        { "\xc2\x9b", "\\xc2\\x9b" },
        { "\xef\xbf\xbf", "\\xef\\xbf\\xbf" },
    };
    struct pool *pool = pool_new();
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++)
        cr_assert_str_eq(printable(pool, cases[i][0]), cases[i][1]);
    cr_assert_str_eq(valid_utf8(pool, "\n\xff"), "\n\\xff");
    pool_free(pool);
}
