/* Threads that each lose one block and then wait, over the frame that held it. */
#include "case.h"

#include <poll.h>

enum { WAYS = 8 };

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t condition = PTHREAD_COND_INITIALIZER;
static sem_t never;
static int ends[2];

static NOINLINE void lose_in_every_slot(void)
{
    void *volatile copies[32];
    copies[0] = malloc(10);
    for (int i = 1; i < 32; i++)
        copies[i] = copies[0];
    scrub_registers();
}

static void *lose_and_wait(void *argument)
{
    long way = (long)argument;
    char byte;
    if (way == 0)
        pthread_mutex_lock(&mutex);
    lose_in_every_slot();
    switch (way) {
    case 0:
        pthread_cond_wait(&condition, &mutex);
        break;
    case 1:
        sleep(99);
        break;
    case 2:
        usleep(99000000);
        break;
    case 3:
        sem_wait(&never);
        break;
    case 4:
        pause();
        break;
    case 5:
        poll(NULL, 0, -1);
        break;
    case 6:
        CHECK(read(ends[0], &byte, 1) == 1);
        break;
    default:
        nanosleep(&(struct timespec){ 99, 0 }, NULL);
    }
    return NULL;
}

static int count_sleepers(void)
{
    FILE *states = popen("cat /proc/$PPID/task/*/stat | grep -c ') S '", "r");
    int count = 0;
    CHECK(fscanf(states, "%d", &count) == 1 && pclose(states) != -1);
    return count;
}

int main(void)
{
    CHECK(pipe(ends) == 0 && sem_init(&never, 0, 0) == 0);
    for (long way = 0; way < WAYS; way++)
        CHECK(pthread_create(&(pthread_t){ 0 }, NULL, lose_and_wait, (void *)way) == 0);
    while (count_sleepers() <= WAYS)
        nap(1);
    return done();
}
