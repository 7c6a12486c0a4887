/* The heap in chunks, the units in which it is given to lanes, spilled and dropped. Every chunk has
 * flags. One that is in lanes, has losses or is on file also has a record. Context: anywhere. */
#ifndef BILGE_HEAP_CHUNKS_H
#define BILGE_HEAP_CHUNKS_H

#include "base/range.h"
#include "heap/space.h"

enum {
    CHUNK_SIZE = 4 << 20, /* so that its entries fill one page of each table */
    CHUNK_PAGES = CHUNK_SIZE / OS_PAGE_SIZE,
    MOST_CHUNKS = (OS_WINDOW_END - OS_HEAP_START) / CHUNK_SIZE,
    SPAN_UNIT = 64 << 10,
    CHUNK_UNITS = CHUNK_SIZE / SPAN_UNIT,
    UNIT_WORDS = 32, /* of a bitmap with one bit for each of the smallest slots */
};

enum chunk_flag {
    CHUNK_IN_LANES = 1,   /* it belongs to the lanes, and not to jemalloc */
    CHUNK_HAS_LOSSES = 2, /* blocks in it have been written off */
    /* A private mapping of a file: a page that is absent, or purged, does not read as zeros. */
    CHUNK_ON_FILE = 4,
    CHUNK_DROPPED = 8,   /* unmapped, and its entries are PAGE_CLEAN */
    CHUNK_REUSABLE = 16, /* dropped from the lanes, and nothing refers to its record */
    /* The program protects, locks or advises pages of it, so bilge leaves it where it is. */
    CHUNK_MANAGED = 32,
    CHUNK_HANDED_OVER = 64, /* managed, and bilge no longer touches it */
};

/* Pages of one chunk, or any other set of that many members. */
struct page_set {
    _Atomic uint64_t words[CHUNK_PAGES / 64];
};

/* A part of a chunk of the lanes. A span is one or more units, and holds slots of one size. */
struct unit {
    _Atomic uint32_t key; /* its lane and size class; zero until it is given out */
    uint32_t span;        /* the first unit of its span, counted from the start of the heap */
    /* In a span's first unit: its place in the list of those with free slots. */
    _Atomic uint32_t next;
    _Atomic bool listed;
};

struct chunk {
    struct page_set away;         /* on file and with nothing in use, and not touched since */
    struct page_set spent;        /* have been away, so their free slots are never given out */
    struct page_set used;         /* touched or pointed to while away, so never dropped */
    struct page_set hot;          /* written during the last attempt to spill them */
    struct page_set restored;     /* plain memory again, though the chunk is still on file */
    struct page_set losers;       /* the sites that have lost blocks here, by their hashes */
    _Atomic size_t new_losses;    /* bytes written off since it was last looked at */
    struct record_amount spilled; /* by the process whose first own stack is `spilled_by` */
    stack_id spilled_by;
    uint32_t native_bytes;   /* that its lost pages would at least take in a native run */
    uint32_t cold_pages;     /* on file, though blocks on them may be in use */
    uint32_t resident_pages; /* left in memory when it went on file */
    uint32_t drop_from;      /* the first round in which it is worth trying again */
    uint32_t failures;       /* attempts to spill it, since the last that succeeded */
    struct unit units[CHUNK_UNITS];
    /* One bit for each free slot of the span that starts at each unit. */
    _Alignas(OS_PAGE_SIZE) _Atomic uint64_t free_slots[CHUNK_UNITS][UNIT_WORDS];
};

#define HEAP_CHUNK_TABLE (OS_HEAP_TABLES_START + ((uintptr_t)2 << 32))

extern _Atomic uint8_t chunk_flags[MOST_CHUNKS] __attribute__((visibility("hidden")));

/* Goes up after pages have become plain memory again, and before a flag or a record says so. To
 * know that a call met no page on file, read it before, and again after asking. */
extern _Atomic uint32_t chunk_restorations;

static inline size_t chunk_of(uintptr_t address)
{
    return (address - heap_space.start) / CHUNK_SIZE;
}

static inline bool chunk_is(size_t index, unsigned any_of)
{
    return chunk_flags[index] & any_of;
}

/* The last part of the heap may be less than a chunk, and is not counted. */
static inline size_t chunk_count(void)
{
    return heap_space.size / CHUNK_SIZE;
}

static inline struct range chunk_range(size_t index)
{
    uintptr_t start = heap_space.start + index * CHUNK_SIZE;
    return (struct range){ start, start + CHUNK_SIZE };
}

static inline struct chunk *chunk_record(size_t index)
{
    return (struct chunk *)HEAP_CHUNK_TABLE + index;
}

static inline size_t page_in_chunk(uintptr_t address)
{
    return (address - heap_space.start) % CHUNK_SIZE / OS_PAGE_SIZE;
}

static inline bool page_set_has(const struct page_set *set, size_t page)
{
    return set->words[page / 64] >> page % 64 & 1;
}

static inline void page_set_add(struct page_set *set, size_t page)
{
    if (!page_set_has(set, page))
        set->words[page / 64] |= (uint64_t)1 << page % 64;
}

static inline void page_set_remove(struct page_set *set, size_t page)
{
    if (page_set_has(set, page))
        set->words[page / 64] &= ~((uint64_t)1 << page % 64);
}

size_t page_set_count(const struct page_set *set);
bool page_sets_meet(const struct page_set *one, const struct page_set *other);
void page_set_unite(struct page_set *set, const struct page_set *more);
void page_set_subtract(struct page_set *set, const struct page_set *less);

static inline bool heap_page_is_away(uintptr_t address)
{
    size_t index = chunk_of(address);
    return chunk_is(index, CHUNK_ON_FILE) &&
           page_set_has(&chunk_record(index)->away, page_in_chunk(address));
}

/* The first page from this one on that is neither away nor dropped; or the end of the heap. */
uintptr_t heap_skip_away(uintptr_t page);

/* Whether any chunk under a range of the heap has one of these flags. */
static inline bool chunks_are(struct range range, unsigned any_of)
{
    for (size_t index = chunk_of(range.start); index <= chunk_of(range.end - 1); index++)
        if (chunk_is(index, any_of))
            return true;
    return false;
}

/* The first run of pages, within one chunk, that a file backs in a range of whole pages; or an
 * empty range. */
struct range chunks_first_on_file(struct range range);

/* Gives every chunk so far a record. False if memory has run out. */
bool chunks_make_records(void);

/* Brackets a short spell in which bilge reads or writes tags while the program runs. Inside it, a
 * chunk that is seen not to be managed keeps its protection. Signals must be blocked. */
void chunks_begin_touching(void);
void chunks_end_touching(void);

/* Makes the chunks under a range managed, and waits for the spells that may have missed that. */
void chunks_note_managed(struct range range);

#endif
