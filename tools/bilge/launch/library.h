/* Finds libbilge.so: beside this program in the build tree, or installed with it. */
#ifndef BILGE_TOOLS_LAUNCH_LIBRARY_H
#define BILGE_TOOLS_LAUNCH_LIBRARY_H

#include "report/support/failure.h"

#include <limits.h>

/* Gives a path that LD_PRELOAD can hold. */
bool library_find(char path[PATH_MAX], struct failure *failure);

#endif
