#include "backtrace/backtrace.h"

#include "backtrace/modules.h"
#include "backtrace/rule.h"
#include "os/memory.h"

#include <alloca.h>
#include <criterion/criterion.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#define NOINLINE __attribute__((noinline))
#define USE(value) __asm__ volatile("" : : "r"(value) : "memory")

enum { MAX_DEPTH = 40, SHAPES = 5 };

/* The model: each function notes its own return address. */
static uintptr_t shadow[MAX_DEPTH + 1];
static unsigned char plan[MAX_DEPTH];
static size_t planned, wrong;
static unsigned seed;
static struct backtrace_memo memo;

typedef void shape(size_t depth);
static shape *const shapes[SHAPES];

static NOINLINE void capture_and_compare(size_t depth)
{
    enum record_allocator allocator = rand_r(&seed) % 4 ? RECORD_MALLOC : RECORD_NEW;
    struct stack_trace trace;
    shadow[depth] = (uintptr_t)__builtin_return_address(0);
    depot_get(backtrace_capture(&memo, CALL_FRAME(), allocator), &trace);
    wrong += trace.allocator != allocator;
    for (size_t i = 0; i <= depth && i < RECORD_MAX_FRAMES; i++)
        wrong += i >= trace.count || trace.frames[i].module != 0 ||
                 trace.frames[i].offset + modules_get(0)->load_bias != shadow[depth - i];
}

#define DESCEND(local)                                                                             \
    shadow[depth] = (uintptr_t)__builtin_return_address(0);                                        \
    (depth + 1 < planned ? shapes[plan[depth + 1]] : capture_and_compare)(depth + 1);              \
    USE(local)

static NOINLINE void plain(size_t depth)
{
    DESCEND(depth);
}

/* The same size as `plain`, so only its return address tells them apart. */
static NOINLINE void twin(size_t depth)
{
    DESCEND(depth + 1);
}

static NOINLINE void large(size_t depth)
{
    char buffer[5000];
    DESCEND(buffer);
}

/* Leaves old return addresses lying in the space that it skips. */
static NOINLINE void variable(size_t depth)
{
    char *buffer = alloca(16 + (size_t)(rand_r(&seed) % 4) * 16);
    DESCEND(buffer);
}

static NOINLINE void realigned(size_t depth)
{
    _Alignas(128) char aligned[128];
    char *buffer = alloca(16 + (size_t)(rand_r(&seed) % 2) * 128);
    USE(aligned);
    DESCEND(buffer);
}

static shape *const shapes[SHAPES] = { plain, twin, large, variable, realigned };

/* Each plan is a small change to the one before, so that the memo has many near misses. */
static void follow_random_plans(size_t count, size_t max_depth)
{
    for (seed = 1; count > 0; count--) {
        if (!planned || rand_r(&seed) % 8 == 0)
            planned = 1 + rand_r(&seed) % max_depth;
        if (rand_r(&seed) % 2)
            plan[rand_r(&seed) % planned] = rand_r(&seed) % SHAPES;
        shapes[plan[0]](0);
    }
    cr_assert_eq(wrong, 0);
}

Test(backtrace, shallow_stacks_that_repeat_are_right)
{
    follow_random_plans(100000, 4);
    cr_assert_lt(depot_id_limit(), 10000);
}

Test(backtrace, deep_stacks_are_right_and_the_memo_stays_bounded)
{
    follow_random_plans(100000, MAX_DEPTH);
    cr_assert_gt(depot_id_limit(), 20000);
    cr_assert_leq(memo.memo.size, 2 << 20);
}

static NOINLINE bool is_remembered_after_capture(struct backtrace_memo *used)
{
    stack_id id = backtrace_capture(used, CALL_FRAME(), RECORD_MALLOC);
    cr_assert_neq(id, STACK_UNKNOWN);
    return used->memo.buckets && memo_find(&used->memo, CALL_FRAME(), RECORD_MALLOC) == id;
}

Test(backtrace, a_repeated_stack_is_remembered_but_not_by_a_temporary_memo)
{
    bool remembered = false;
    for (volatile int i = 0; i < 20; i++)
        remembered = is_remembered_after_capture(&memo);
    cr_assert(remembered);
    struct backtrace_memo temporary = { 0 };
    cr_assert_not(is_remembered_after_capture(&temporary));
    cr_assert_null(temporary.memo.buckets);
}

/* A header with one row, a CIE, and an FDE for a function at 0x100 that pushes rbp. */
static const _Alignas(4) char tables[] = "\1\x1b\3\x3b"
                                         "\x10\0\0\0"
                                         "\1\0\0\0"
                                         "\0\1\0\0"
                                         "\x2c\0\0\0"
                                         "\x14\0\0\0"
                                         "\0\0\0\0"
                                         "\1zR\0"
                                         "\1\x78\x10\1"
                                         "\x1b\x0c\7\x08"
                                         "\x90\1\0\0"
                                         "\x18\0\0\0"
                                         "\x1c\0\0\0"
                                         "\xcc\0\0\0"
                                         "\x20\0\0\0"
                                         "\0\x41\x0e\x10"
                                         "\x86\2\x43\x0d"
                                         "\6\0\0";

static struct unwind_rule rule_at(const uint8_t *header, uintptr_t offset)
{
    uintptr_t start = (uintptr_t)header;
    return rule_find(start + offset, header, start, start + sizeof tables);
}

Test(backtrace, rules_follow_a_prologue)
{
    const uint8_t *header = (const uint8_t *)tables;
    struct unwind_rule entry = rule_at(header, 0x100), pushed = rule_at(header, 0x103);
    cr_assert(entry.kind == RULE_FROM_RSP && entry.cfa_offset == 8);
    cr_assert_eq(entry.saved_rbp, SAVED_UNCHANGED);
    cr_assert(pushed.kind == RULE_FROM_RSP && pushed.cfa_offset == 16 && pushed.saved_rbp == -16);
    cr_assert_eq(rule_at(header, 0x104).kind, RULE_FROM_RBP);
    cr_assert_eq(rule_at(header, 0xff).kind, RULE_GUESSED);
    cr_assert_eq(rule_at(header, 0x120).kind, RULE_GUESSED);
}

Test(backtrace, damaged_tables_are_not_read_beyond_their_module)
{
    uint8_t *pages = mmap(NULL, 3 * OS_PAGE_SIZE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    cr_assert_eq(mprotect(pages + OS_PAGE_SIZE, OS_PAGE_SIZE, PROT_READ | PROT_WRITE), 0);
    size_t given_up = 0;
    for (int round = 0; round < 200000; round++) {
        uint8_t *copy = pages + (round % 2 ? OS_PAGE_SIZE : 2 * OS_PAGE_SIZE - sizeof tables);
        memcpy(copy, tables, sizeof tables);
        for (int changes = 1 + round % 3; changes > 0; changes--)
            copy[rand_r(&seed) % sizeof tables] = (uint8_t)rand_r(&seed);
        given_up += rule_at(copy, 0x110).kind == RULE_OUTERMOST;
    }
    cr_assert_gt(given_up, 0);
}
