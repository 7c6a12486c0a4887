/* Holds many of fontconfig's patterns, whose parts are linked by offsets, and reads them again. */
#include "case.h"

void *FcPatternCreate(void);
int FcPatternAddString(void *pattern, const char *property, const char *value);
int FcPatternGetString(void *pattern, const char *property, int index, char **value);

enum { COUNT = 50000 };

void *patterns[COUNT];

int main(void)
{
    char name[32], *value;
    for (int i = 0; i < COUNT; i++) {
        snprintf(name, sizeof name, "family %d", i);
        FcPatternAddString(patterns[i] = FcPatternCreate(), "family", name);
    }
    for (int i = 0; i < COUNT; i++) {
        snprintf(name, sizeof name, "family %d", i);
        CHECK(FcPatternGetString(patterns[i], "family", 0, &value) == 0);
        CHECK(strcmp(value, name) == 0);
    }
    return done();
}
