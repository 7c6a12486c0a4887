/* Loses the nodes of a list, which GLib's pool would keep reachable, if given an argument. */
#include "case.h"

#include <glib.h>

static NOINLINE void count_words(int forget)
{
    GList *words = NULL;
    for (int i = 0; i < 5; i++)
        words = g_list_prepend(words, "word");
    CHECK(g_list_length(words) == 5);
    if (!forget)
        g_list_free(words);
}

int main(int argc, UNUSED char **argv)
{
    count_words(argc > 1);
    return done();
}
