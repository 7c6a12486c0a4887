/* Lost blocks, and live ones where they were profiled, as a heap profile, with their kind as a
 * label. */
#include "report/findings/words.h"
#include "report/formats/formats.h"
#include "report/model/live_heap.h"
#include "report/support/printable.h"

#include "src/report/formats/profile.pb-c.h"

#include <libiberty/libiberty.h>
#include <string.h>
#include <zlib.h>

struct writer {
    struct pool *pool;
    Pprof__Profile profile;
    struct table *strings, *functions;
    struct table *messages; /* for each module and frame */
};

static void *keep(struct writer *writer, const void *message, size_t size)
{
    return pool_copy(writer->pool, message, size);
}

static int64_t string_index(struct writer *writer, const char *text)
{
    const char *shown = printable(writer->pool, text ? text : "");
    void **slot = table_slot(writer->strings, shown, strlen(shown));
    if (!*slot) {
        *slot =
            keep(writer, &(int64_t){ (int64_t)writer->profile.n_string_table }, sizeof(int64_t));
        POOL_APPEND(writer->pool, writer->profile.string_table, writer->profile.n_string_table) =
            (char *)shown;
    }
    return *(int64_t *)*slot;
}

static Pprof__Mapping *mapping_of(struct writer *writer, const struct module *module)
{
    void **slot = table_slot_of(writer->messages, module);
    if (!*slot) {
        Pprof__Mapping mapping = PPROF__MAPPING__INIT;
        mapping.id = writer->profile.n_mapping + 1;
        mapping.filename = string_index(writer, module->path);
        mapping.build_id = string_index(writer, module->build_id);
        /* Even for a stripped module, so that pprof does not look for the file. */
        mapping.has_functions = mapping.has_filenames = true;
        mapping.has_line_numbers = mapping.has_inline_frames = true;
        *slot = keep(writer, &mapping, sizeof mapping);
        POOL_APPEND(writer->pool, writer->profile.mapping, writer->profile.n_mapping) = *slot;
    }
    return *slot;
}

static uint64_t function_id(struct writer *writer, const struct label *label,
                            const struct place *place)
{
    int64_t names[3];
    names[0] = string_index(writer, place->function ? place->function : label->where);
    names[1] = string_index(writer, place->symbol);
    names[2] = string_index(writer, place->file);
    void **slot = table_slot(writer->functions, names, sizeof names);
    if (!*slot) {
        Pprof__Function function = PPROF__FUNCTION__INIT;
        function.id = writer->profile.n_function + 1;
        function.name = names[0];
        function.system_name = names[1];
        function.filename = names[2];
        *slot = keep(writer, &function, sizeof function);
        POOL_APPEND(writer->pool, writer->profile.function, writer->profile.n_function) = *slot;
    }
    return ((Pprof__Function *)*slot)->id;
}

/* `labels` has one for each of the frame's places. */
static uint64_t location_id(struct writer *writer, const struct frame *frame,
                            struct label *const *labels)
{
    void **slot = table_slot_of(writer->messages, frame);
    if (*slot)
        return ((Pprof__Location *)*slot)->id;
    Pprof__Location location = PPROF__LOCATION__INIT;
    location.id = writer->profile.n_location + 1;
    if (frame->module) {
        Pprof__Mapping *mapping = mapping_of(writer, frame->module);
        location.mapping_id = mapping->id;
        location.address = frame->offset - 1;
        if (mapping->memory_limit < frame->offset)
            mapping->memory_limit = frame->offset;
    }
    for (size_t i = 0; i < frame->place_count; i++) {
        Pprof__Line line = PPROF__LINE__INIT;
        line.function_id = function_id(writer, labels[i], &frame->places[i]);
        line.line = frame->places[i].line;
        POOL_APPEND(writer->pool, location.line, location.n_line) =
            keep(writer, &line, sizeof line);
    }
    *slot = keep(writer, &location, sizeof location);
    POOL_APPEND(writer->pool, writer->profile.location, writer->profile.n_location) = *slot;
    return location.id;
}

static void add_sample(struct writer *writer, const struct stack_total *source)
{
    struct pool *pool = writer->pool;
    const struct stack *stack = source->calls->stack;
    struct label *const *labels = source->calls->labels;
    Pprof__Sample sample = PPROF__SAMPLE__INIT;
    sample.n_location_id = stack_depth(stack);
    sample.location_id = POOL_NEW(pool, uint64_t, sample.n_location_id);
    for (size_t i = 0; i < sample.n_location_id; i++) {
        sample.location_id[i] = location_id(writer, stack->frames[i], labels);
        labels += stack->frames[i]->place_count;
    }
    POOL_APPEND(pool, sample.value, sample.n_value) = (int64_t)source->amount.blocks;
    POOL_APPEND(pool, sample.value, sample.n_value) = (int64_t)source->amount.bytes;
    Pprof__Label label = PPROF__LABEL__INIT;
    label.key = string_index(writer, "kind");
    label.str = string_index(writer, kind_names[source->kind]);
    POOL_APPEND(pool, sample.label, sample.n_label) = keep(writer, &label, sizeof label);
    POOL_APPEND(pool, writer->profile.sample, writer->profile.n_sample) =
        keep(writer, &sample, sizeof sample);
}

static void add_live_samples(struct writer *writer, struct labeller *labeller,
                             const struct live_heap *heap)
{
    for (size_t i = 0; heap && i < heap->blocks_count; i++)
        add_sample(writer, &(struct stack_total){ call_list_of(labeller, heap->blocks[i].stack),
                                                  RECORD_REACHABLE, heap->blocks[i].about.amount });
}

static void add_sample_type(struct writer *writer, const char *name, const char *unit)
{
    Pprof__ValueType type = PPROF__VALUE_TYPE__INIT;
    type.type = string_index(writer, name);
    type.unit = string_index(writer, unit);
    POOL_APPEND(writer->pool, writer->profile.sample_type, writer->profile.n_sample_type) =
        keep(writer, &type, sizeof type);
}

static void write_gzip(FILE *stream, struct pool *pool, uint8_t *bytes, size_t size)
{
    enum { GZIP_FRAMING = 16, MEMORY_LEVEL = 8 };
    z_stream zip = { .avail_in = (uInt)size };
    zip.next_in = bytes;
    if (deflateInit2(&zip, Z_BEST_SPEED, Z_DEFLATED, MAX_WBITS + GZIP_FRAMING, MEMORY_LEVEL,
                     Z_DEFAULT_STRATEGY) != Z_OK)
        xmalloc_failed(size);
    zip.avail_out = (uInt)deflateBound(&zip, size);
    uint8_t *compressed = zip.next_out = pool_allocate(pool, zip.avail_out, 1);
    deflate(&zip, Z_FINISH);
    fwrite(compressed, 1, zip.total_out, stream);
    deflateEnd(&zip);
}

void write_pprof(FILE *stream, const struct digest *digest)
{
    struct pool *pool = digest->pool;
    struct writer writer = { pool, PPROF__PROFILE__INIT, table_new(pool), table_new(pool),
                             table_new(pool) };
    string_index(&writer, "");
    add_sample_type(&writer, "inuse_objects", "count");
    add_sample_type(&writer, "inuse_space", "bytes");
    if (digest->report->process_count > 0) {
        const struct process *first = digest->report->processes[0];
        writer.profile.time_nanos = (int64_t)first->about.written_ns;
        if (first->module_count > 0)
            mapping_of(&writer, first->modules[0]);
    }
    for (size_t i = 0; i < digest->stack_total_count; i++)
        add_sample(&writer, digest->stack_totals[i]);
    for (size_t i = 0; i < digest->report->process_count; i++)
        add_live_samples(&writer, digest->labeller, digest->report->processes[i]->live);
    uint8_t *packed = pool_allocate(pool, pprof__profile__get_packed_size(&writer.profile), 1);
    write_gzip(stream, pool, packed, pprof__profile__pack(&writer.profile, packed));
}
