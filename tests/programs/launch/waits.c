/* Says its pid, waits for a line or the end of its input, then loses a block. */
#include "case.h"

int main(void)
{
    dprintf(1, "%d\n", getpid());
    CHECK(read(0, &(char){ 0 }, 1) >= 0);
    lose(DECOY);
    return done();
}
