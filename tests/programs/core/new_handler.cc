/* The new handler gets its turn before even a new that does not throw gives up. */
#include "case.h"

#include <new>

static int calls;

static void give_up_in_the_end()
{
    if (++calls == 3)
        throw std::bad_alloc();
}

int main()
{
    volatile size_t too_much = size_t{ 1 } << 60;
    std::set_new_handler(give_up_in_the_end);
    char *volatile memory = new (std::nothrow) char[too_much];
    CHECK(!memory && calls == 3);
    lose(DECOY);
    return done();
}
