#include "fuzz.h"

#include "report/load/load.h"
#include "report/support/failure.h"
#include "report/support/file.h"

#include <libiberty/objalloc.h>
#include <stdlib.h>

struct report *sample_report(void)
{
    static char *bytes;
    static size_t size;
    struct failure failure;
    const char *path = getenv("BILGE_FUZZ_RECORD");
    assert(path);
    if (!bytes)
        bytes = file_read(path, RECORD_MAX_SIZE, &size, &failure);
    struct report *report = report_new(&(struct report_settings){ 0 });
    bool loaded = bytes && report_load_bytes(report, bytes, size, &failure);
    assert(loaded);
    return report;
}

/* These replace libiberty's, so that AddressSanitizer sees the end of each item in an pool. */

struct piece {
    struct piece *next;
    _Alignas(max_align_t) char bytes[];
};

struct objalloc *objalloc_create(void)
{
    return calloc(1, sizeof(struct objalloc));
}

void *_objalloc_alloc(struct objalloc *pool, unsigned long size)
{
    struct piece *piece = malloc(sizeof *piece + size);
    assert(piece);
    piece->next = pool->chunks;
    pool->chunks = piece;
    return piece->bytes;
}

void objalloc_free(struct objalloc *pool)
{
    for (struct piece *piece = pool->chunks, *next; piece; piece = next) {
        next = piece->next;
        free(piece);
    }
    free(pool);
}
