/* Prints each queued signal that it gets, with its value, until one has the value 99. */
#include "case.h"

int main(void)
{
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, SIGRTMIN);
    sigprocmask(SIG_BLOCK, &set, NULL);
    dprintf(1, "%d\n", getpid());
    for (siginfo_t info = { 0 }; info.si_value.sival_int != 99;)
        if (sigwaitinfo(&set, &info) > 0)
            dprintf(1, "got %d\n", info.si_value.sival_int);
    return 0;
}
