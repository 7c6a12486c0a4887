/* customer WAY: loses blocks whose stacks, or some of them, lie wholly in vendor.c. */
#include "case.h"

void **vendor_take_box(int number);
void vendor_lose_at_depth(int depth);

static NOINLINE void fill_box(void **box, int points_back)
{
    void **mine = calloc(1, 64);
    CHECK(mine);
    *mine = points_back ? box : NULL;
    *box = mine;
}

static NOINLINE void play(const char *way)
{
    if (strcmp(way, "empty") == 0)
        vendor_take_box(0);
    if (strcmp(way, "filled") == 0)
        fill_box(vendor_take_box(0), 0);
    if (strcmp(way, "small-cycle") == 0)
        fill_box(vendor_take_box(0), 1);
    if (strcmp(way, "large-cycle") == 0)
        fill_box(vendor_take_box(1), 1);
    if (strcmp(way, "deep") == 0)
        vendor_lose_at_depth(40);
}

int main(int argc UNUSED, char **argv)
{
    play(argv[1]);
    return done();
}
