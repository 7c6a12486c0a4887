/* resources open|map COUNT: prints the nanoseconds that each pair of calls takes, at best. */
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

enum { BATCH = 200, PAGE = 4096 };

static double now_ns(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec * 1e9 + (double)time.tv_nsec;
}

static int open_and_close(void)
{
    return close(open("/dev/null", O_RDONLY));
}

static int map_and_unmap(void)
{
    return munmap(mmap(NULL, PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0),
                  PAGE);
}

int main(int argc, char **argv)
{
    if (argc != 3)
        return 2;
    int (*pair)(void) = strcmp(argv[1], "open") == 0 ? open_and_close : map_and_unmap;
    double best = 1e18;
    for (long left = strtol(argv[2], NULL, 10); left > 0; left -= BATCH) {
        double start = now_ns();
        for (int i = 0; i < BATCH; i++)
            if (pair() != 0)
                return 1;
        double each = (now_ns() - start) / BATCH;
        best = each < best ? each : best;
    }
    printf("%.1f\n", best);
    return 0;
}
