/* grower [daemon]: for each line of input it takes more of everything, and prints its pid. */
#include "case.h"

#include <sys/stat.h>

#define STEP(name) static NOINLINE void name(void)

enum { PIECE = 1 << 18, CELLS = 100000 };

static void *volatile held[1000], *cells[CELLS];
static int count;

static void *job(void *unused)
{
    return unused;
}

STEP(cache_segment)
{
    held[count++] = memset(map_anonymous(PIECE, MAP_PRIVATE), 1, PIECE);
}
STEP(share_segment)
{
    held[count++] = memset(map_anonymous(PIECE, MAP_SHARED), 1, PIECE);
}
STEP(lose_segment)
{
    USE(map_anonymous(PIECE + 1, MAP_PRIVATE));
}
STEP(keep_upload)
{
    CHECK(fallocate(memfd_create("upload", 0), 0, 0, PIECE) == 0);
}
STEP(keep_connection)
{
    CHECK(dup(0) >= 0);
}
STEP(start_job)
{
    pthread_create(&(pthread_t){ 0 }, NULL, job, NULL);
}

STEP(leave_survivors)
{
    for (int i = 0; i < CELLS; i++)
        cells[i] = malloc(120);
    for (int i = 0; i < CELLS; i++)
        if (i % 20)
            free(cells[i]), cells[i] = NULL;
}

int main(int argc, char **argv)
{
    if (argc > 1)
        CHECK(daemon(1, 1) == 0 && fork() >= 0);
    else
        leave_survivors();
    do {
        for (int i = 0; i < 10; i++) {
            cache_segment(), share_segment(), lose_segment();
            keep_upload(), keep_connection(), start_job();
        }
        dprintf(1, "%d\n", getpid());
    } while (read(0, &(char){ 0 }, 1) == 1);
    return 0;
}
