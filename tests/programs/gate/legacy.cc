/* Old leaks in functions whose names change when they are inlined. An argument adds a new one. */
#include "case.h"

static void *volatile sink;

namespace
{
struct Widget {
    static void grow()
    {
        sink = new int[7];
    }
};
} // namespace

namespace library
{
template <class Item> static void reserve(size_t count)
{
    sink = new Item[count];
}

static void start()
{
    sink = malloc(33);
}
} // namespace library

int main(int argc, char **)
{
    Widget::grow();
    library::reserve<long>(9);
    library::start();
    [] { sink = new short[3]; }();
    if (argc > 1)
        sink = new char[50];
    sink = nullptr;
    return done();
}
