/* Calls of which glibc keeps an older version that behaves otherwise. As a PLUGIN without libc its
 * references have no version, which also means the oldest. */
#include "case.h"

#include <spawn.h>

void use_old_versions(void);

#ifndef PLUGIN
__asm__(".symver pthread_cond_wait, pthread_cond_wait@GLIBC_2.2.5\n"
        ".symver pthread_cond_timedwait, pthread_cond_timedwait@GLIBC_2.2.5\n"
        ".symver pthread_cond_signal, pthread_cond_signal@GLIBC_2.2.5\n"
        ".symver posix_spawn, posix_spawn@GLIBC_2.2.5\n"
        ".symver posix_spawnp, posix_spawnp@GLIBC_2.2.5\n"
        ".symver quick_exit, quick_exit@GLIBC_2.10\n");
#endif

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t changed = PTHREAD_COND_INITIALIZER;

static void *wake(void *unused)
{
    pthread_mutex_lock(&lock);
    pthread_cond_signal(&changed);
    pthread_mutex_unlock(&lock);
    return unused;
}

void use_old_versions(void)
{
    pthread_mutex_lock(&lock);
    pthread_t first = start(wake);
    CHECK(pthread_cond_wait(&changed, &lock) == 0);
    pthread_t second = start(wake);
    CHECK(pthread_cond_timedwait(&changed, &lock, &(struct timespec){ time(NULL) + 20, 0 }) == 0);
    pthread_mutex_unlock(&lock);
    join(first);
    join(second);

    /* The old ones give a file without #! to the shell. */
    pid_t child;
    char *words[] = { "./script", NULL };
    CHECK(posix_spawn(&child, words[0], NULL, NULL, words, NULL) == 0);
    expect_exit(child, 7);
    CHECK(posix_spawnp(&child, words[0], NULL, NULL, words, NULL) == 0);
    expect_exit(child, 7);
}

#ifndef PLUGIN
int at_thread_exit(void (*)(void *), void *, void *) __asm__("__cxa_thread_atexit_impl");

static void say_done(void *unused)
{
    (void)unused;
    done();
}

int main(int argc, char **argv)
{
    if (argc > 1)
        plugin_call(plugin_open(argc, argv, 0), "use_old_versions");
    else
        use_old_versions();
    lose(DECOY);
    scrub();
    /* Only the old one runs thread-local destructors. */
    at_thread_exit(say_done, NULL, &lock);
    quick_exit(0);
}
#endif
