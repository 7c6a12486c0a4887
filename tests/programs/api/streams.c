/* Lost streams, under `collect --close-streams`. */
#include "scenario.h"

#include <dirent.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/stat.h>

static volatile uintptr_t hidden;

static void limit_descriptors(rlim_t count)
{
    CHECK(setrlimit(RLIMIT_NOFILE, &(struct rlimit){ count, count }) == 0);
}

static NOINLINE void lose_stream(int kind)
{
    if (kind % 10 == 0) {
        DIR *directory = opendir("/");
        CHECK(directory && readdir(directory));
    } else {
        FILE *file = fopen("/dev/zero", "r");
        CHECK(file && getc(file) == 0);
    }
}

SCENARIO(a_hundred_thousand_are_lost)
{
    limit_descriptors(256);
    FILE *mine = fopen("/dev/zero", "r");
    for (int i = 0; i < 100000; i++)
        lose_stream(i);
    CHECK(getc(mine) == 0 && fclose(mine) == 0);
}

static void *lose_many(void *unused)
{
    for (int i = 0; i < 1000; i++) {
        FILE *mine = fopen("/dev/zero", "r");
        lose_stream(i);
        CHECK(mine && getc(mine) == 0 && fflush(NULL) == 0 && fclose(mine) == 0);
    }
    return unused;
}

SCENARIO(threads_lose_them_in_a_race)
{
    limit_descriptors(64);
    pthread_t collector = start(collect_back_to_back), other = start(lose_many);
    lose_many(NULL);
    join(other);
    stop_collecting = 1;
    join(collector);
}

static NOINLINE void use_up_descriptors(void)
{
    static FILE *volatile streams[64];
    int count = 0;
    while ((streams[count] = fopen("/dev/zero", "r")))
        count++;
    CHECK(errno == EMFILE && count > 0);
    while (count > 0)
        streams[--count] = NULL;
}

SCENARIO(other_calls_try_again)
{
    int ends[2];
    limit_descriptors(32);
    use_up_descriptors();
    CHECK(open("/dev/null", O_RDONLY) >= 0);
    use_up_descriptors();
    CHECK(pipe(ends) == 0);
    use_up_descriptors();
    CHECK(socketpair(AF_UNIX, SOCK_STREAM, 0, ends) == 0);
    use_up_descriptors();
    CHECK(dup(0) >= 0 && open("/no/such/file", O_RDONLY) < 0 && errno == ENOENT);
}

static NOINLINE void lose_streams_but_keep(int descriptors[5])
{
    descriptors[0] = fileno(fopen("/dev/zero", "r"));
    descriptors[1] = fileno_unlocked(tmpfile());
    descriptors[2] = dirfd(opendir("/"));
    CHECK(fdopen(descriptors[3] = open("/dev/zero", O_RDONLY), "r"));
    CHECK(fdopendir(descriptors[4] = open("/", O_RDONLY)));
    lose_stream(1);
}

SCENARIO(a_descriptor_that_was_seen_stays_open)
{
    int descriptors[5];
    lose_streams_but_keep(descriptors);
    finalize();
    finalize();
    for (int i = 0; i < 5; i++)
        CHECK(fcntl(descriptors[i], F_GETFD) >= 0);
    CHECK(statistics().blocks.finalized == 1);
}

static NOINLINE void lose_written_stream(void)
{
    CHECK(fputs("kept", fopen("written", "w")) >= 0);
}

SCENARIO(closing_flushes)
{
    struct stat status;
    lose_written_stream();
    finalize();
    CHECK(stat("written", &status) == 0 && status.st_size == 4);
}

static void close_own_stream(void *block, void *data)
{
    (void)data;
    CHECK(getc(*(FILE **)block) == 0 && fclose(*(FILE **)block) == 0);
}

static NOINLINE void lose_owner_of_stream(void)
{
    FILE **owner = malloc(sizeof(FILE *));
    CHECK((*owner = fopen("/dev/zero", "r")));
    CHECK(bilge_set_finalizer(owner, close_own_stream, NULL) == BILGE_OK);
}

SCENARIO(an_owner_closes_its_own)
{
    lose_owner_of_stream();
    finalize();
    finalize();
    CHECK(statistics().blocks.finalized == 1);
}

static NOINLINE void hide_and_lose_streams(void)
{
    hidden = HIDE(fopen("/dev/zero", "r"));
    lose_stream(1);
}

static NOINLINE void read_hidden(void)
{
    CHECK(getc(REVEAL(hidden)) == 0);
}

/* Makes one collection by growth, which does not see probation through as a request would. */
static NOINLINE void grow_until_collected(void)
{
    static void *volatile ballast;
    uint64_t before = statistics().collections.growth;
    for (int i = 0; i < 70; i++) {
        void **link = malloc(64 << 10);
        *link = ballast;
        ballast = link;
    }
    while (statistics().collections.growth == before)
        nap(1);
    CHECK(bilge_wait_for_finalizers() == BILGE_OK);
}

/* With --threshold=4M. Closing the first stream changes the link in the one opened after it. */
SCENARIO(probation_sees_use_but_not_links)
{
    hide_and_lose_streams();
    FILE *neighbour = fopen("/dev/zero", "r");
    lose_stream(1);
    scrub();
    grow_until_collected();
    CHECK(statistics().blocks.finalized == 0 && fclose(neighbour) == 0);
    read_hidden();
    scrub();
    grow_until_collected();
    CHECK(statistics().blocks.finalized == 2);
    finalize();
    finalize();
    read_hidden();
    CHECK(statistics().blocks.finalized == 2);
}

SCENARIO(count_the_closed)
{
    lose_stream(1);
    lose_written_stream();
    finalize();
    printf("%d ", (int)statistics().blocks.finalized);
}

static NOINLINE FILE *open_elsewhere(void)
{
    return fopen("/dev/zero", "r");
}

static NOINLINE void hide_logger(FILE *stream)
{
    FILE **logger = malloc(sizeof(FILE *));
    *logger = stream;
    hidden = HIDE(logger);
}

/* With a rule for hide_logger. */
SCENARIO(a_suppressed_owner_keeps_its_stream)
{
    lose_stream(1);
    hide_logger(open_elsewhere());
    lose_stream(1);
    finalize();
    finalize();
    CHECK(statistics().blocks.finalized == 2 && getc(*(FILE **)REVEAL(hidden)) == 0);
}
