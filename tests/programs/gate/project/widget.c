#include "widget.h"

#include <stdlib.h>
#include <string.h>

static char *volatile label;

int widget_paint(const char *name)
{
    label = strdup(name);
    int length = (int)strlen(label);
    if (!getenv("PLANT_LEAK"))
        free(label);
    label = NULL;
    return length;
}
