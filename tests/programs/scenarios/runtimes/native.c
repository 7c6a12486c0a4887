/* The C side of a program in another language, which holds the only pointer to a block. */
#define NO_MAIN
#include "../scenario.h"

void *make_keepsake(void)
{
    return keepsake();
}

void waste_memory(void)
{
    wasting = 1;
    waste();
}

void verify_keepsake(void *memory)
{
    check_keepsake(memory);
}

/* As JNI names and calls them. */

long Java_Holder_make(void)
{
    return (long)keepsake();
}

void Java_Holder_waste(void)
{
    waste_memory();
}

void Java_Holder_verify(void *environment, void *class, long memory)
{
    (void)environment, (void)class;
    check_keepsake((void *)memory);
}

static void *call(void *routine)
{
    ((void (*)(void))routine)();
    return NULL;
}

void call_on_thread(void (*routine)(void))
{
    pthread_t thread;
    CHECK(pthread_create(&thread, NULL, call, (void *)routine) == 0);
    join(thread);
}

void raise_deep_in_c(void)
{
    char room[64 << 10];
    USE(room);
    CHECK(raise(SIGCHLD) == 0);
    USE(room);
}
