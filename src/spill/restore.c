#include "spill/restore.h"

static void restore_part(struct pass *pass, struct range part)
{
    if (pass->batch.failure)
        return;
    batch_add_to_restore(&pass->batch, part, &pass->pagemap);
    if (arena_try(pass_write, pass))
        pass_commit(pass);
    pass_finish(pass);
}

/* A whole chunk spares later calls a stop. A hazard elsewhere in it must not fail this one. */
void restore_range(struct pass *pass, struct range range)
{
    struct range rest = range, part;
    size_t tried_whole = SIZE_MAX;
    batch_open(&pass->batch, 1, &pass->arena);
    pass->batch.purpose = BATCH_RESTORE;
    while (range_size(part = chunks_first_on_file(rest)) > 0) {
        size_t index = chunk_of(part.start);
        if (index != tried_whole) {
            tried_whole = index;
            pages_notice_use(index, pass_notice_terms(pass, true));
            restore_part(pass, chunk_range(index));
        } else {
            restore_part(pass, part);
            rest.start = part.end;
        }
    }
}
