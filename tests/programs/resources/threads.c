/* threads WAY: starts threads, and waits until those that end have gone. */
#include "case.h"

#include <sys/stat.h>
#include <threads.h>

#define WAY(name) static NOINLINE void name(void)

static pthread_t thread;

static void *job(void *unused)
{
    return unused;
}
static void *wait_forever(void *unused)
{
    return pause(), unused;
}

static void await_threads(nlink_t count)
{
    for (struct stat status; stat("/proc/self/task", &status) == 0 && status.st_nlink > 2 + count;)
        nap(1);
}

WAY(detached)
{
    pthread_create(&thread, NULL, job, NULL), pthread_detach(thread);
}
WAY(joined)
{
    pthread_create(&thread, NULL, job, NULL), pthread_join(thread, NULL);
}
WAY(forgotten)
{
    pthread_create(&thread, NULL, job, NULL);
}
WAY(c11)
{
    thrd_create(&thread, (thrd_start_t)job, NULL);
}

WAY(own_stack)
{
    static char stack[1 << 18];
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstack(&attributes, stack, sizeof stack);
    pthread_create(&thread, &attributes, job, NULL);
}

WAY(born_detached)
{
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
    pthread_create(&thread, &attributes, job, NULL);
}

int main(int argc, char **argv)
{
    pthread_create(&thread, NULL, wait_forever, NULL);
    for (int turn = 0; turn < 10; turn++) {
        detached(), joined(), born_detached();
        if (argc > 1 && turn % 2)
            forgotten();
    }
    if (argc > 1)
        c11(), own_stack();
    await_threads(2);
    return done();
}
