/* Another preload, whose wrappers allocate and hold blocks while they wait. */
#include "case.h"

#include <stdarg.h>

int open(const char *path, int flags, ...)
{
    va_list rest;
    va_start(rest, flags);
    int mode = va_arg(rest, int);
    va_end(rest);
    char *copy = strdup(path);
    dprintf(STDOUT_FILENO, "open %s\n", copy);
    int file = ((__typeof__(&open))dlsym(RTLD_NEXT, "open"))(copy, flags, mode);
    free(copy);
    return file;
}

/* The program's wait is where its last check happens. */
int sem_wait(sem_t *semaphore)
{
    void *volatile held = block(100, 1);
    int result = ((__typeof__(&sem_wait))dlsym(RTLD_NEXT, "sem_wait"))(semaphore);
    CHECK(intact(held, 100, 1));
    free(held);
    return result;
}
