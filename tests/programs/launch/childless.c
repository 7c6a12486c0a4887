/* Keeps losing memory, and must never see a child or a descriptor that it did not make. */
#include "case.h"

static volatile sig_atomic_t saw_child;

static void on_child(int number UNUSED)
{
    saw_child = 1;
}

int main(void)
{
    signal(SIGCHLD, on_child);
    for (int i = 0; i < 64; i++) {
        churn_megabyte();
        nap(3);
        CHECK(!saw_child && waitpid(-1, NULL, WNOHANG) == -1 && errno == ECHILD);
        CHECK(dup(0) == 3 && close(3) == 0);
    }
    return done();
}
