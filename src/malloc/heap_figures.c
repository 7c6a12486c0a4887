#include "malloc/heap_figures.h"

#include "heap/heap.h"
#include "process/process.h"
#include "world/thread.h"

static size_t statistic(const char *name)
{
    uint64_t epoch = 1;
    size_t value = 0, size = sizeof value;
    process_prepare();
    jemalloc_mallctl("epoch", NULL, NULL, &epoch, sizeof epoch);
    jemalloc_mallctl(name, &value, &size, NULL, 0);
    return value;
}

static size_t unused_resident_bytes(void)
{
    return statistic("stats.arenas.4096.pdirty") * OS_PAGE_SIZE;
}

struct mallinfo2 heap_figures(void)
{
    if (current_thread)
        usage_settle(&current_thread->usage);
    size_t in_use = usage_in_use(), releasable = unused_resident_bytes();
    size_t held = statistic("stats.active") + releasable;
    held = held > in_use ? held : in_use;
    return (struct mallinfo2){
        .arena = held, .uordblks = in_use, .fordblks = held - in_use, .keepcost = releasable
    };
}

void heap_figures_as_xml(FILE *stream)
{
    struct mallinfo2 figures = heap_figures();
    size_t most = usage_peak() > figures.arena ? usage_peak() : figures.arena;
    fputs("<malloc version=\"1\">\n<heap nr=\"0\">\n<sizes>\n</sizes>\n", stream);
    for (int overall = 0; overall < 2; overall++)
        fprintf(
            stream,
            "<total type=\"fast\" count=\"0\" size=\"0\"/>\n"
            "<total type=\"rest\" count=\"1\" size=\"%zu\"/>\n%s"
            "<system type=\"current\" size=\"%zu\"/>\n<system type=\"max\" size=\"%zu\"/>\n"
            "<aspace type=\"total\" size=\"%zu\"/>\n<aspace type=\"mprotect\" size=\"%zu\"/>\n%s\n",
            figures.fordblks, overall ? "<total type=\"mmap\" count=\"0\" size=\"0\"/>\n" : "",
            figures.arena, most, figures.arena, figures.arena, overall ? "</malloc>" : "</heap>");
}

void heap_figures_as_text(FILE *stream)
{
    struct mallinfo2 figures = heap_figures();
    for (int overall = 0; overall < 2; overall++)
        fprintf(stream, "%s\nsystem bytes     = %10zu\nin use bytes     = %10zu\n",
                overall ? "Total (incl. mmap):" : "Arena 0:", figures.arena, figures.uordblks);
    fprintf(stream, "max mmap regions = %10d\nmax mmap bytes   = %10d\n", 0, 0);
}

bool heap_trim(void)
{
    process_prepare();
    heap_flush(false);
    bool any = unused_resident_bytes() > 0;
    heap_flush(true);
    return any;
}

int heap_control(const size_t *mib, size_t length, void *old, size_t *old_size, void *value,
                 size_t size)
{
    size_t epoch, one = 1;
    process_prepare();
    bool applied =
        length == 1 && jemalloc_mallctlnametomib("epoch", &epoch, &one) == 0 && mib[0] == epoch;
    if (value && !applied && !old)
        return 0;
    return jemalloc_mallctlbymib(mib, length, old, old_size, applied ? value : NULL,
                                 applied ? size : 0);
}
