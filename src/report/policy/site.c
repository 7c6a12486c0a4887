#include "report/policy/site.h"

#include "report/support/lines.h"
#include "report/support/printable.h"
#include "text/glob.h"
#include "text/text.h"

#include <string.h>

#define ANONYMOUS "(anonymous namespace)::"

bool name_is_module(const char *name)
{
    return *name == '[';
}

bool name_is_main(const char *name)
{
    const char *rest = text_after(name, "main");
    return rest && (*rest == '\0' || *rest == '@');
}

const char *name_plain(const char *name)
{
    const char *colon = strrchr(name, ':');
    return name_is_main(name) ? "main" : colon && !name_is_module(name) ? colon + 1 : name;
}

bool name_is_test(const char *name)
{
    static const char *const patterns[] = { "test*", "Test*", "*_test", "*::TestBody" };
    for (size_t i = 0; i < sizeof patterns / sizeof *patterns; i++)
        if (glob_matches(patterns[i], name))
            return true;
    return name_is_main(name);
}

int site_compare(const struct site *a, const struct site *b)
{
    for (size_t i = 0; i < a->count && i < b->count; i++) {
        int order = strcmp(a->names[i], b->names[i]);
        if (order)
            return order;
    }
    return COMPARE(a->count, b->count);
}

void **names_slot(struct table *table, uint64_t tag, const char *const *names, size_t count)
{
    char key[sizeof tag + (size_t)SITE_KEY_NAMES * (LINES_MAX_LENGTH + 1)];
    char *end = mempcpy(key, &tag, sizeof tag);
    for (size_t i = 0; i < count && i < SITE_KEY_NAMES; i++)
        end = mempcpy(end, names[i], strnlen(names[i], LINES_MAX_LENGTH) + 1);
    return table_slot(table, key, (size_t)(end - key));
}

/* Text that a line of the baseline holds as one name. */
static const char *as_word(struct pool *pool, const char *text, size_t length)
{
    enum { MAX_WORD = 400 };
    const char *cut = pool_copy(pool, text, length < MAX_WORD ? length : MAX_WORD);
    char *word = pool_string(pool, printable(pool, cut));
    for (char *c = word; *c; c++)
        if (*c == ' ' || (c == word && strchr("#<[", *c)))
            *c = '_';
    return word;
}

/* Without a library's version, or the prefix that libtool gives a program in the build folder. */
static const char *module_name(struct pool *pool, const struct module *module)
{
    const char *name = text_after(module->name, "lt-") ?: module->name;
    const char *version = strstr(name, ".so.");
    size_t length = version ? (size_t)(version - name) + strlen(".so") : strlen(name);
    return pool_format(pool, "[%s]", as_word(pool, name, length));
}

/* Without the return type, template arguments and parameters of C++, which an inlined function
 * may lack. Every lambda is its "operator". */
static const char *bare_name(struct pool *pool, const char *function)
{
    if (strstr(function, "{lambda"))
        return "operator";
    char *name = pool_string(pool, function), *end = name;
    size_t depth = 0;
    for (const char *c = function; *(c = text_after(c, ANONYMOUS) ?: c); c++) {
        bool is_operator = text_after(c, "operator") && strchr("([<>=!+-*/%&|^~, ", c[8]);
        if (depth == 0 && (is_operator || *c == '(')) {
            end = mempcpy(end, c, is_operator ? strlen("operator") : 0);
            break;
        }
        if (*c == '<' || *c == '[')
            depth++;
        else if (depth > 0)
            depth -= *c == '>' || *c == ']';
        else if (*c == ' ')
            end = name;
        else
            *end++ = *c;
    }
    *end = '\0';
    return *name ? name : function;
}

static const char *function_name(struct pool *pool, const struct place *place)
{
    const char *name = bare_name(pool, place->function);
    const char *word = as_word(pool, name, strlen(name));
    if (!name_is_main(word) || !place->file)
        return word;
    const char *file = basename(place->file);
    return pool_format(pool, "main@%s", as_word(pool, file, strlen(file)));
}

struct named_place {
    const char *name, *module;
    enum signature signature;
};

static const struct named_place *name_place(struct site_namer *namer, const struct frame *frame,
                                            const struct place *place)
{
    struct pool *pool = namer->report->pool;
    namer->places = namer->places ?: table_new(pool);
    uintptr_t key = (uintptr_t)place;
    void **slot = table_slot(namer->places, &key, sizeof key);
    if (!*slot) {
        struct named_place *named = *slot = POOL_NEW(pool, struct named_place, 1);
        named->name = named->module = module_name(pool, frame->module);
        if (place->function && *place->function)
            named->name = function_name(pool, place);
        named->signature = place->signature;
    }
    return *slot;
}

/* Returns whether there is room and reason for more. */
static bool add_name(struct site *site, const struct named_place *named)
{
    /* Recursion has no fixed depth, and a split function calls its own other part. */
    if (site->count && strcmp(site->names[site->count - 1], named->name) == 0)
        return true;
    site->module = site->module ?: named->module;
    site->signatures[site->count] = named->signature;
    site->names[site->count++] = named->name;
    return site->count < SITE_NAMES && !name_is_main(named->name);
}

struct site site_of(struct site_namer *namer, const struct stack *stack)
{
    struct site site = { 0 };
    for (size_t i = 0, depth = stack_depth(stack); i < depth; i++) {
        const struct frame *frame = stack->frames[i];
        if (!frame->module || !frame->module->is_users || module_is_glibc(frame->module))
            continue;
        /* Wrappers are the first to be inlined or to make a tail call. */
        for (const struct place *p = frame->places; p < frame->places + frame->place_count; p++)
            if ((!p->is_wrapper || p == stack->site) &&
                !add_name(&site, name_place(namer, frame, p)))
                return site;
    }
    return site;
}
