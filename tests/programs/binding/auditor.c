/* For LD_AUDIT. It needs a libc of its own, which takes from the spare static TLS. */
#include <stdlib.h>

unsigned la_version(unsigned version)
{
    void *volatile memory = malloc(9);
    free(memory);
    return version;
}
