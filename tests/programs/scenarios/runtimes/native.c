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
