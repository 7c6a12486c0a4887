/* host LIBRARY [REPLACEMENT]: leaks in a library, closes it, and perhaps replaces its file. */
#include "case.h"

int main(int argc, char **argv)
{
    void *library = plugin_open(argc, argv, 0);
    plugin_call(library, "leak_in_plugin");
    CHECK(dlclose(library) == 0);
    CHECK(argc < 3 || rename(argv[2], argv[1]) == 0);
    return done();
}
