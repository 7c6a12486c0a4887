/* Built with -DENTRY=name. */
#include "case.h"

void ENTRY(void)
{
    USE(malloc(300));
}
