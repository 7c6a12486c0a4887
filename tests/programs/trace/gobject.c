/* Takes a reference to a GObject in export_item, and never gives it back. */
#include "case.h"

void *g_object_new(size_t type, const char *first_property, ...);
void *g_object_ref(void *object);
void g_object_unref(void *object);
size_t g_object_get_type(void);

static NOINLINE void export_item(void *item, int fails)
{
    g_object_ref(item);
    if (!fails)
        g_object_unref(item);
}

int main(void)
{
    void *item = g_object_new(g_object_get_type(), NULL);
    for (int i = 0; i < 20; i++)
        export_item(item, i == 7);
    g_object_unref(item);
    return done();
}
