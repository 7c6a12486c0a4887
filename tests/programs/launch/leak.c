/* leak BYTES [STATUS]: loses one block, unless BYTES is 0. */
#include "case.h"

int main(int argc, char **argv)
{
    if (atoi(argv[1]) > 0)
        lose((size_t)atoi(argv[1]));
    done();
    return argc > 2 ? atoi(argv[2]) : 0;
}
