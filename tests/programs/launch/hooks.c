/* Loses a block, and supplies the LeakSanitizer hooks that it is compiled with. */
#include "case.h"

#ifdef OPTIONS
const char *__lsan_default_options(void)
{
    return OPTIONS;
}
#endif

#ifdef RULES
const char *__lsan_default_suppressions(void)
{
    return RULES;
}
#endif

#ifdef TURNED_OFF
int __lsan_is_turned_off(void)
{
    return 1;
}
#endif

int main(void)
{
    lose(DECOY);
    return done();
}
