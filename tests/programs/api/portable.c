/* Uses every call, in what is both C99 and C++, and says whether bilge is there. */
#include <bilge.h>

#include <stdio.h>
#include <stdlib.h>

static void finalize(void *block, void *data)
{
    (void)block;
    ++*(int *)data;
}

int main(void)
{
    struct bilge_statistics stats;
    struct bilge_link link;
    int runs = 0, active = bilge_active(), status = active ? BILGE_OK : BILGE_INACTIVE;
    void **block = (void **)calloc(1, sizeof(void *));
    bilge_weak *weak = bilge_weak_new(block);
    int right = active ? weak != NULL : !weak && errno == BILGE_INACTIVE;
    *block = block;
    right &= bilge_weak_get(weak) == (active ? block : NULL);
    right &= bilge_generation(block) == (active ? 0 : -1);
    right &= bilge_collect() == 0 && bilge_check() == 0;
    right &= bilge_stats(&stats) == status && stats.collections.request == (uint64_t)active;
    right &= bilge_count_references(block) == (size_t)active;
    right &= bilge_count_cycles(block) == (size_t)active;
    right &= bilge_find_cycle(block, 0, &link, 1) == (size_t)active;
    right &= bilge_suppress_finalizer(block) == status;
    right &= bilge_set_finalizer(block, finalize, &runs) == status;
    right &= bilge_dispose(block) == status && runs == active;
    right &= bilge_is_disposed(block) == active && bilge_wait_for_finalizers() == status;
    right &= bilge_ignore(block) == status;
    right &= bilge_add_roots(block, 8) == status && bilge_remove_roots(block, 8) == status;
    right &= bilge_pause() == status && bilge_resume() == status;
    bilge_weak_free(weak);
    free(block);
    puts(!right ? "wrong" : active ? "active" : "inactive");
    return 0;
}
