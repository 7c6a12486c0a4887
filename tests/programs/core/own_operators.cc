/* Replaces only the plain operator new and delete, which the other forms must go on calling. */
#include "case.h"

#include <new>

static int live;

void *operator new(size_t size)
{
    live++;
    return (char *)malloc(size + 16) + 16;
}

void operator delete(void *pointer) noexcept
{
    live--;
    free((char *)pointer - 16);
}

int main()
{
    int before = live;
    char *volatile array = new char[10];
    long *volatile single = new (std::nothrow) long;
    CHECK(live == before + 2);
    delete[] array;
    delete single;
    CHECK(live == before);
    lose(DECOY);
    return done();
}
