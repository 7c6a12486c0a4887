#include "report/policy/chain.h"

#include "report/support/printable.h"
#include "report/symbols/short_name.h"
#include "text/text.h"

#include <fnmatch.h>
#include <libiberty/hashtab.h>
#include <stdio.h>
#include <string.h>

#define ANONYMOUS "(anonymous namespace)::"
#define STATIC_INITIALIZER "static-initializer"

bool name_is_module(const char *name)
{
    return *name == '[';
}

bool name_is_main(const char *name)
{
    const char *rest = text_after(name, "main");
    return rest && (*rest == '\0' || *rest == '@');
}

struct name_parts name_parts(const char *name)
{
    if (name_is_module(name))
        return (struct name_parts){ 0, name, strlen(name), "" };
    if (name_is_main(name))
        return (struct name_parts){ 0, name, strlen("main"), name + strlen("main") };
    const char *plain = short_name_base(name), *suffix = short_name_parameters(name);
    return (struct name_parts){ (size_t)(plain - name), plain, (size_t)(suffix - plain), suffix };
}

uint32_t name_plain_hash(const char *name)
{
    struct name_parts parts = name_parts(name);
    return iterative_hash(parts.plain, parts.plain_length, 0);
}

uint32_t chain_mark(const struct chain *chain, const struct statement *statement)
{
    return statement->hash ^ name_plain_hash(chain->links[chain->keeper_index].name);
}

int chain_compare(const struct chain *a, const struct chain *b)
{
    for (size_t i = 0; i < a->count && i < b->count; i++) {
        int order = strcmp(a->links[i].name, b->links[i].name);
        if (order)
            return order;
    }
    return COMPARE(a->count, b->count);
}

/* Text that a line of the baseline holds as one name. */
static const char *as_word(struct pool *pool, const char *text, size_t length)
{
    const char *cut = pool_copy(pool, text, length < CHAIN_MAX_NAME ? length : CHAIN_MAX_NAME);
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

/* Without the return type, template arguments and parameters of C++. Every lambda is "operator". */
static const char *format_1_name(struct pool *pool, const char *function)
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

static bool matches_any(const char *text, const char *const *patterns)
{
    while (*patterns && fnmatch(*patterns, text, 0) != 0)
        patterns++;
    return *patterns;
}

/* Each compiler has its own names for the code that initialises a file's globals. */
static bool is_static_initializer(const char *function)
{
    static const char *const patterns[] = { "__static_initialization_and_destruction_*",
                                            "_GLOBAL__sub_I_*",
                                            "_GLOBAL__I_*",
                                            "global constructors keyed to *",
                                            "__cxx_global_var_init*",
                                            NULL };
    return matches_any(function, patterns);
}

/* What gcc and clang put between a function pointer and its lambda. */
static bool is_lambda_thunk(const char *function)
{
    static const char *const patterns[] = { "_FUN", "__invoke", NULL };
    return matches_any(function, patterns);
}

static const char *function_name(struct pool *pool, const struct place *place, bool as_format_1)
{
    const char *name = as_format_1 ? format_1_name(pool, place->function)
                       : is_static_initializer(place->function) ? STATIC_INITIALIZER
                       : is_lambda_thunk(place->function)       ? "operator()"
                                                                : short_name(pool, place->function);
    const char *word = as_word(pool, name, strlen(name));
    if (!name_is_main(word) || !place->file)
        return word;
    const char *file = basename(place->file);
    return pool_format(pool, "main@%s", as_word(pool, file, strlen(file)));
}

/* "test" must be a word of the name, so `testify` is none. */
bool name_is_test(const char *name)
{
    static const char *const patterns[] = { "[Tt]est", "[Tt]ests", "[Tt]est[![:lower:]]*",
                                            "*_test",  "*_tests",  "*Test",
                                            NULL };
    struct name_parts parts = name_parts(name);
    if (!memmem(parts.plain, parts.plain_length, "est", strlen("est")))
        return false;
    char plain[CHAIN_MAX_NAME + 1];
    snprintf(plain, sizeof plain, "%.*s", (int)parts.plain_length, parts.plain);
    return matches_any(plain, patterns);
}

/* Only the nearest folders count, since a whole checkout may lie under one called test. */
static bool is_filed_as_test(const char *file)
{
    static const char *const patterns[] = {
        "test[![:lower:]]*", "tests[![:lower:]]*", "*[_-]test.*", "*[_-]tests.*",
        "*Test.*",           "*unittest*",         "test/*",      "tests/*",
        "testsuite/*",       "test/unit/*",        "tests/*/*",
    };
    for (const char *at = file; at; at = strchr(at, '/') ? strchr(at, '/') + 1 : NULL)
        for (size_t i = 0; i < sizeof patterns / sizeof *patterns; i++)
            if (fnmatch(patterns[i], at, FNM_PATHNAME) == 0)
                return true;
    return false;
}

/* Those that are compiled into a test program. The others are the system's, and are in no chain. */
static bool is_test_framework(const char *name)
{
    static const char *const patterns[] = { "testing::*",     "Catch::*",   "doctest::*", "Unity*",
                                            "munit_*",        "greatest_*", "CuSuite*",   "CuTest*",
                                            "RUN_ALL_TESTS*", "run_*test*", "run_suite*", NULL };
    return matches_any(name, patterns);
}

struct named_place {
    const char *name, *module;
    bool named_as_test, filed_as_test, runs_tests;
};

static const struct named_place *name_place(struct chain_namer *namer, const struct frame *frame,
                                            const struct place *place)
{
    struct pool *pool = namer->pool;
    namer->places = namer->places ?: table_new(pool);
    void **slot = table_slot_of(namer->places, place);
    if (!*slot) {
        struct named_place *named = *slot = POOL_NEW(pool, struct named_place, 1);
        named->name = named->module = module_name(pool, frame->module);
        if (place->function && *place->function)
            named->name = function_name(pool, place, namer->as_format_1);
        named->named_as_test = name_is_test(named->name);
        named->filed_as_test = is_filed_as_test(place->file);
        named->runs_tests = name_is_main(named->name) || is_test_framework(named->name);
    }
    return *slot;
}

struct call {
    const struct named_place *named;
    const struct place *place;
    const struct module *module;
    bool may_hide;
    bool is_below_site;
};

struct builder {
    struct chain_namer *namer;
    const struct stack *stack;
    struct call calls[CHAIN_MAX_NAMES];
    size_t count;
    const char *folded[CHAIN_MAX_NAMES];
    size_t folded_count;
    bool may_hide, passed_site, lacks_lines, ended;
};

static bool was_folded(const struct builder *builder, const char *name)
{
    for (size_t i = 0; i < builder->folded_count; i++)
        if (strcmp(builder->folded[i], name) == 0)
            return true;
    return false;
}

static bool is_lambda(const char *name)
{
    return strcmp(name_parts(name).plain, "operator()") == 0;
}

/* Recursion has no fixed depth or path, so all that lies between two calls of one function goes.
 * Modules and lambdas share their names, and fold only when they are next to each other. */
static bool fold_recursion(struct builder *builder, const char *name)
{
    bool only_next = builder->namer->as_format_1 || name_is_module(name) || is_lambda(name);
    for (size_t i = builder->count; i-- > 0;) {
        const char *earlier = builder->calls[i].named->name;
        if (strcmp(earlier, name) == 0 || (is_lambda(name) && is_lambda(earlier))) {
            while (builder->count > i + 1) {
                const char *dropped = builder->calls[--builder->count].named->name;
                if (builder->folded_count < CHAIN_MAX_NAMES && !was_folded(builder, dropped))
                    builder->folded[builder->folded_count++] = dropped;
            }
            return true;
        }
        if (only_next)
            break;
    }
    return false;
}

static void add_call(struct builder *builder, const struct frame *frame, const struct place *place)
{
    builder->passed_site |= place == builder->stack->site;
    /* Which functions are wrappers depends on the debug information. */
    builder->may_hide |= place->is_wrapper;
    if (builder->ended || place->is_wrapper || (place->is_library && !builder->namer->as_format_1))
        return;
    const struct named_place *named = name_place(builder->namer, frame, place);
    if (!fold_recursion(builder, named->name))
        builder->calls[builder->count++] =
            (struct call){ named, place, frame->module, builder->may_hide,
                           .is_below_site = !builder->passed_site };
    builder->may_hide = false;
    builder->ended = builder->count == CHAIN_MAX_NAMES || name_is_main(named->name);
}

static bool is_users_frame(const struct frame *frame)
{
    return frame->module && frame->module->is_users && !module_is_glibc(frame->module);
}

static void add_frame(struct builder *builder, const struct frame *frame, const struct frame *inner)
{
    const struct place *callee = builder->namer->as_format_1 ? NULL : frame->callee;
    const char *reached = inner ? frame_function(inner)->function : NULL;
    bool is_direct = callee && reached && strcmp(callee->function, reached) == 0;
    /* The call instruction names a function that left no frame, because it ended in a jump. */
    if (callee && !is_direct) {
        builder->may_hide = true;
        add_call(builder, frame, callee);
    }
    builder->may_hide |= !callee;
    for (size_t i = 0; i < frame->place_count; i++) {
        builder->may_hide |= !frame->places[i].line;
        builder->lacks_lines |= !frame->places[i].line;
        add_call(builder, frame, &frame->places[i]);
    }
}

/* For a stack that has no other function of the user's. */
static void add_first_wrapper(struct builder *builder)
{
    const struct stack *stack = builder->stack;
    for (size_t i = 0; i < stack_depth(stack) && builder->count == 0; i++)
        if (is_users_frame(stack->frames[i])) {
            const struct place *place = stack->frames[i]->places;
            builder->calls[builder->count++] =
                (struct call){ name_place(builder->namer, stack->frames[i], place), place,
                               stack->frames[i]->module, .may_hide = true };
        }
}

/* A test that is handed the block has to free it, so the leak must lie below the test. */
static size_t count_below_test(const struct builder *builder)
{
    const struct call *calls = builder->calls;
    size_t loser = 0, test = 0;
    while (loser < builder->count &&
           (calls[loser].is_below_site || calls[loser].place->result == RESULT_RETURNED ||
            (loser == 0 && calls[0].place->signature == SIGNATURE_RETURNS_POINTER &&
             calls[0].place->result != RESULT_KEPT)))
        loser++;
    for (size_t i = builder->count; i-- > loser + 1;) {
        const struct named_place *named = calls[i].named;
        /* Where the leak itself is filed as a test, a file says nothing about its other callers. */
        bool is_called_by_runner = i + 1 == builder->count || calls[i + 1].named->runs_tests;
        bool by_file =
            named->filed_as_test && (is_called_by_runner || !calls[loser].named->filed_as_test);
        if (named->named_as_test || by_file)
            test = i;
        else if (!named->runs_tests)
            break;
    }
    return test;
}

static struct chain finish(const struct builder *builder, struct pool *scratch)
{
    struct chain chain = { .links = POOL_NEW(scratch, struct chain_link, builder->count),
                           .count = builder->count,
                           .stack = builder->stack,
                           .module = builder->count ? builder->calls[0].named->module : NULL,
                           .has_lines = !builder->lacks_lines,
                           .below_test = count_below_test(builder) };
    for (size_t i = builder->count; i-- > 0;) {
        const struct call *call = &builder->calls[i];
        chain.is_kept_below_test |=
            i < chain.below_test && !call->is_below_site && call->place->result == RESULT_KEPT;
        chain.links[i] = (struct chain_link){ call->named->name, .may_hide = call->may_hide };
        if (call->place->signature > SIGNATURE_RETURNS_POINTER) {
            chain.keeper = call->place->line ? call->place : NULL;
            chain.keeper_index = i;
        }
    }
    struct chain_namer *namer = builder->namer;
    namer->statements = namer->statements ?: statements_new(namer->pool);
    if (chain.keeper && !namer->as_format_1)
        chain.statement = statement_at(namer->statements, builder->calls[chain.keeper_index].module,
                                       chain.keeper);
    return chain;
}

/* Has no links if the stack has no frame of the user's. */
static struct chain users_chain(struct chain_namer *namer, struct pool *scratch,
                                const struct stack *stack)
{
    struct builder builder = { .namer = namer, .stack = stack };
    for (size_t i = 0, depth = stack_depth(stack); i < depth && !builder.ended; i++)
        if (is_users_frame(stack->frames[i]))
            add_frame(&builder, stack->frames[i], i ? stack->frames[i - 1] : NULL);
        else
            builder.may_hide = true;
    /* A stack that is cut off within a recursion ends at any point of the loop. */
    while (stack_is_cut(stack) && builder.count > 1 &&
           was_folded(&builder, builder.calls[builder.count - 1].named->name))
        builder.count--;
    add_first_wrapper(&builder);
    return finish(&builder, scratch);
}

static struct chain chain_of_name(struct pool *pool, const char *name)
{
    struct chain_link link = { name, .may_hide = false };
    return (struct chain){ pool_copy(pool, &link, sizeof link), 1, .module = name };
}

/* By modules, since the names of the system's functions depend on what is installed. */
static struct chain systems_chain(struct chain_namer *namer, struct pool *scratch,
                                  const struct stack *stack)
{
    struct chain chain = { .stack = stack };
    for (size_t i = 0; !namer->as_format_1 && i < stack_depth(stack); i++) {
        const struct frame *frame = stack->frames[i];
        if (!frame->module || module_is_bilge(frame->module))
            continue;
        const char *name = name_place(namer, frame, frame->places)->module;
        if (!chain.count || strcmp(chain.links[chain.count - 1].name, name) != 0)
            POOL_APPEND(scratch, chain.links, chain.count) =
                (struct chain_link){ name, .may_hide = false };
    }
    return chain.count ? chain : chain_of_name(scratch, "[unknown]");
}

struct chain chain_of_stack(struct chain_namer *namer, struct pool *scratch,
                            const struct stack *stack)
{
    if (!stack)
        return chain_of_name(scratch, "[unknown]");
    struct chain chain = users_chain(namer, scratch, stack);
    return chain.count ? chain : systems_chain(namer, scratch, stack);
}

static int compare_members(const struct chain *a, const struct chain *b)
{
    return chain_compare(a, b)
               ?: a->keeper && b->keeper ? COMPARE(a->keeper->line, b->keeper->line)
                                         : 0;
}

/* The member of a cycle that stands for it differs between builds, so the least chain is taken. A
 * leak that starts in a system module goes by the first block of the user's that it owns. */
struct chain chain_of_finding(struct chain_namer *namer, struct pool *scratch,
                              const struct group *finding)
{
    struct chain least = users_chain(namer, scratch, finding->stack);
    for (size_t i = 1; finding->cycle && i <= finding->descendant_count; i++) {
        if (finding[i].cycle != finding->cycle)
            continue;
        struct chain chain = users_chain(namer, scratch, finding[i].stack);
        if (chain.count && (!least.count || compare_members(&chain, &least) < 0))
            least = chain;
    }
    if (least.count)
        return least;
    return chain_of_stack(namer, scratch, (finding_users_part(finding) ?: finding)->stack);
}

struct chain chain_of_program(struct pool *pool, const struct process *process)
{
    return chain_of_name(pool, process->module_count ? module_name(pool, process->modules[0])
                                                     : "[unknown]");
}
