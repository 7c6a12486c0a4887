/* hidden SCENE: programs that keep pointers where no scan can see them. Each also leaks for real.
 */
#include "case.h"

#include <inttypes.h>
#include <stddef.h>

enum { ITEMS = 4096, ITEM_SIZE = 1024, BATCH = 64 };

struct item {
    uintptr_t link;
    long uses;
    unsigned char data[ITEM_SIZE - 16];
};

static NOINLINE struct item *item_new(int i)
{
    struct item *item = calloc(1, sizeof *item);
    CHECK(item);
    fill(item->data, sizeof item->data, i);
    return item;
}

static void check_item(const struct item *item, int i)
{
    CHECK(intact(item->data, sizeof item->data, i));
}

/* Lets a collection or so go by. */
static NOINLINE void pass_time(void)
{
    scrub();
    churn_megabyte();
}

/* An XOR-linked list that grows, and whose every node is written as it is walked. */
static void xor_list(void)
{
    static struct item *head, *tail;
    for (int count = 0; count < ITEMS; count++) {
        struct item *item = item_new(count);
        item->link = (uintptr_t)tail;
        if (tail)
            tail->link ^= (uintptr_t)item;
        else
            head = item;
        tail = item;
        if (count % BATCH)
            continue;
        uintptr_t previous = 0;
        int i = 0;
        for (struct item *at = head, *next; at; previous = (uintptr_t)at, at = next) {
            check_item(at, i++);
            at->uses++;
            next = (struct item *)(at->link ^ previous);
        }
        pass_time();
    }
}

/* Blocks known by 32-bit offsets from a base, of which a few are freed at a time. */
static void offsets(void)
{
    static char *base;
    static int32_t table[ITEMS];
    base = malloc(1);
    for (int count = 0; count < ITEMS; count++) {
        table[count] = (int32_t)(((char *)item_new(count) - base) / 16);
        if (count % BATCH != BATCH - 1)
            continue;
        for (int i = 0; i <= count; i++) {
            struct item *item = (struct item *)(base + 16 * (ptrdiff_t)table[i]);
            if (table[i] == 0)
                continue;
            check_item(item, i);
            if (i % BATCH == count / BATCH) {
                free(item);
                table[i] = 0;
            }
        }
        pass_time();
    }
}

static char texts[ITEMS][20];

static NOINLINE void write_as_text(int i, void *pointer)
{
    snprintf(texts[i], sizeof *texts, "%" PRIxPTR, (uintptr_t)pointer);
}

static NOINLINE void *read_from_text(int i)
{
    return (void *)strtoull(texts[i], NULL, 16);
}

/* Pointers kept as text, whose blocks are written. */
static void text(void)
{
    for (int count = 0; count < ITEMS; count++) {
        write_as_text(count, item_new(count));
        if (count % BATCH != BATCH - 1)
            continue;
        for (int i = 0; i <= count; i++) {
            struct item *item = read_from_text(i);
            check_item(item, i);
            item->uses++;
        }
        pass_time();
    }
}

static NOINLINE void *shared_site(int i)
{
    return block(ITEM_SIZE, i);
}

/* A table that is built once and only read. Its entries come from a site that does keep losing. */
static void table(void)
{
    write_as_text(0, calloc(ITEMS, sizeof(void *)));
    for (int round = 0; round < 64; round++) {
        for (int i = 0; i < ITEMS; i++) {
            void *entry = shared_site(i);
            if (round == 0)
                ((void **)read_from_text(0))[i] = entry;
            CHECK(intact(((void **)read_from_text(0))[i], ITEM_SIZE, i));
        }
        scrub();
    }
}

/* What the guard cannot see: blocks that are left alone for long, and only then freed. */
static void late_free(void)
{
    for (int count = 0; count < ITEMS; count++) {
        write_as_text(count, item_new(count));
        if (count % BATCH == 0)
            pass_time();
    }
    churn();
    for (int i = 0; i < ITEMS; i++) {
        check_item(read_from_text(i), i);
        free(read_from_text(i));
    }
}

static NOINLINE void lose_once(void)
{
    lose(8 << 20);
}

static NOINLINE void lose_a_little(void)
{
    lose(100);
}

/* A small head that owns much, each piece from a site that never reaches 1 MiB by itself. */
static NOINLINE void lose_an_owner(void)
{
    void **volatile owner = calloc(2, sizeof(void *));
    owner[0] = block(14000, 1);
    owner[1] = block(14000, 2);
    USE(owner);
}

static void minor(void)
{
    lose_once();
    for (int i = 0; i < 64; i++) {
        lose_a_little();
        lose_an_owner();
        pass_time();
    }
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*play)(void);
    } scenes[] = { { "xor", xor_list }, { "offsets", offsets },     { "text", text },
                   { "table", table },  { "late-free", late_free }, { "minor", minor } };
    CHECK(argc == 2);
    for (size_t i = 0; i < sizeof scenes / sizeof *scenes; i++) {
        if (strcmp(argv[1], scenes[i].name) == 0) {
            scenes[i].play();
            return done();
        }
    }
    return 1;
}
