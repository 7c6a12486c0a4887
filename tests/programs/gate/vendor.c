/* A library that stands for the system's. What its constructor allocates has no frame of the
 * program's, and nor has what it allocates at a depth. */
#include "case.h"

static void **boxes[2];

__attribute__((constructor)) static void make_boxes(void)
{
    boxes[0] = calloc(1, 16);
    boxes[1] = calloc(1, 4096);
}

void **vendor_take_box(int number)
{
    void **box = boxes[number];
    boxes[number] = NULL;
    return box;
}

NOINLINE void vendor_lose_at_depth(int depth)
{
    if (depth > 0)
        vendor_lose_at_depth(depth - 1);
    else
        lose(DECOY);
    USE(&depth);
}
