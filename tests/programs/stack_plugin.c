/* Built with several values of FRAME, it gives the same addresses different unwind rules. */
#ifndef FRAME
#define FRAME 256
#endif

void call_back(void (*function)(void))
{
    char space[FRAME];
    function();
    __asm__ volatile("" : : "r"(space) : "memory");
}
