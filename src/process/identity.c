#include "process/identity.h"

#include "os/clock.h"
#include "os/symbols.h"
#include "protocol/channel.h"

#include <limits.h>
#include <string.h>
#include <sys/auxv.h>
#include <unistd.h>

struct options process_options = OPTIONS_DEFAULT;
struct identity process_identity;

/* A program supplies these by exporting them. */
#define HOOK __attribute__((weak, visibility("default")))
// NOLINTBEGIN(bugprone-reserved-identifier)
HOOK const char *__lsan_default_options(void);
HOOK const char *__lsan_default_suppressions(void);
HOOK int __lsan_is_turned_off(void);
// NOLINTEND(bugprone-reserved-identifier)

/* Every string of the identity, packed so that a usual process touches one page of it. */
static char storage_bytes[6 * OPTIONS_MAX_TEXT + CHANNEL_MAX_COMMAND];
static size_t storage_used;

static struct text_buffer begin_string(size_t limit)
{
    size_t left = sizeof storage_bytes - storage_used;
    return text_buffer_over(storage_bytes + storage_used, limit < left ? limit : left);
}

static _Noreturn void refuse(const char *source, const char *problem)
{
    char bytes[2 * OPTIONS_MAX_ERROR];
    struct text_buffer line = TEXT_BUFFER(bytes);
    text_add(&line, "bilge: ", source, ": ", problem, "\n");
    os_syscall(SYS_write, STDERR_FILENO, line.bytes, line.length);
    os_syscall(SYS_exit_group, STATUS_TROUBLE);
    __builtin_unreachable();
}

static char *end_string(const struct text_buffer *text, const char *source)
{
    storage_used += text->length + 1;
    if (text->overflowed || storage_used >= sizeof storage_bytes)
        refuse(source, "longer than the limit of 32 KiB");
    return text->bytes;
}

/* keep(source, string, ...) joins the strings, up to the first NULL. */
#define keep(source, ...) keep_all((source), (const char *const[]){ __VA_ARGS__, NULL })

static char *keep_all(const char *source, const char *const *strings)
{
    struct text_buffer text = begin_string(OPTIONS_MAX_TEXT);
    text_add_all(&text, strings);
    return end_string(&text, source);
}

static const char *absolute(const char *path, const char *folder)
{
    return path[0] == '/' ? path : keep("a path", folder, "/", path);
}

static const char *read_folder(void)
{
    char path[PATH_MAX] = "";
    return keep("the folder", os_syscall(SYS_getcwd, path, sizeof path) > 0 ? path : ".");
}

static const char *read_program(const char *folder)
{
    char path[PATH_MAX] = "";
    if (os_syscall(SYS_readlink, "/proc/self/exe", path, sizeof path - 1) > 0)
        return keep("the program", path);
    const char *given = (const char *)getauxval(AT_EXECFN);
    return keep("the program", absolute(given ? given : "", folder));
}

static const char *read_library(const char *folder)
{
    return absolute(symbols_own_module()->l_name, folder);
}

/* A setuid program, reached through /etc/ld.so.preload, takes no orders from its caller. */
static const char *read_variable(const char *name)
{
    return getauxval(AT_SECURE) ? NULL : environment_get(environ, name);
}

static void parse_options(const char *variable, const char *text)
{
    char bytes[OPTIONS_MAX_ERROR];
    struct text_buffer error = TEXT_BUFFER(bytes);
    if (text && !options_parse(&process_options, keep(variable, text), &error))
        refuse(variable, error.bytes);
}

/* A BILGE_OPTIONS that was changed on the way adds to a launcher's options. Without a launcher it
 * starts afresh, with this process as the command. */
static void read_options(const char *folder, bool from_kernel)
{
    struct options *options = &process_options;
    const char *inherited = read_variable(PARENT_VARIABLE);
    const char *rest = inherited ? text_after(inherited, NO_LOCKS) : NULL;
    process_identity.inheritance.may_hold_locks |= !rest;
    parse_options(PARENT_VARIABLE, rest ? rest : inherited);
    environ = environment_hide(environ, options->hide_preload, from_kernel);
    options->hide_preload = false;

    const char *own = read_variable(OPTIONS_VARIABLE);
    if (own && text_hash(own) != options->options_seen) {
        if (!options->launcher)
            *options = (struct options)OPTIONS_DEFAULT;
        parse_options(OPTIONS_VARIABLE, own);
        process_identity.read_own_options = true;
        options->options_seen = text_hash(own);
        struct text_buffer paths = begin_string(OPTIONS_MAX_TEXT);
        options_resolve_paths(options, folder, &paths);
        end_string(&paths, OPTIONS_VARIABLE);
    }
    if (!options->command_pid)
        options->command_pid = process_identity.pid;
}

static void read_lsan_options(const char *folder)
{
    struct identity *self = &process_identity;
    const char *defaults = __lsan_default_options ? __lsan_default_options() : NULL;
    const char *rules = __lsan_default_suppressions ? __lsan_default_suppressions() : NULL;
    char *text = keep(LSAN_VARIABLE, defaults ? defaults : "", "\n", read_variable(LSAN_VARIABLE));
    self->rules = rules ? rules : "";
    self->lsan_text = begin_string(CHANNEL_MAX_TEXT);
    text_add_bytes(&self->lsan_text, folder, strlen(folder) + 1);
    text_add(&self->lsan_text, text);
    end_string(&self->lsan_text, LSAN_VARIABLE);

    char bytes[OPTIONS_MAX_ERROR];
    struct text_buffer error = TEXT_BUFFER(bytes);
    if (!lsan_options_parse(&self->lsan, text, &error) && !process_options.launcher)
        refuse(LSAN_VARIABLE, error.bytes);

    /* A variable that happens to be set must not talk the gate out of its verdict. */
    if (process_options.gate) {
        self->lsan.exitcode = 0;
        self->lsan.abort_on_error = false;
    }
    self->checks_on_request =
        (process_options.gate || (process_options.detect_leaks && self->lsan.detect_leaks)) &&
        !(__lsan_is_turned_off && __lsan_is_turned_off());
    process_options.detect_leaks =
        self->checks_on_request && (process_options.gate || self->lsan.leak_check_at_exit);
}

/* By the end, the program may have freed or overwritten its environment. */
static char **keep_helper_environment(const char *options)
{
    static const char *const names[] = {
        "HOME",
        "TERM",
        "NO_COLOR",
        "LD_LIBRARY_PATH",
        "XDG_CACHE_HOME",
        "GITHUB_ACTIONS",
        "GITHUB_STEP_SUMMARY",
        "GITHUB_WORKSPACE",
        "DEBUGINFOD_URLS",
    };
    static char *entries[sizeof names / sizeof *names + 2];
    size_t count = 0;
    entries[count++] = keep(OPTIONS_VARIABLE, OPTIONS_VARIABLE "=", options);
    for (size_t i = 0; i < sizeof names / sizeof *names; i++) {
        const char *value = read_variable(names[i]);
        if (value && strlen(value) < PATH_MAX)
            entries[count++] = keep(names[i], names[i], "=", value);
    }
    return entries;
}

static bool is_covered(void)
{
    struct scope scope = process_options.scope;
    if (process_identity.pid == process_options.command_pid) {
        scope.only.count = 0;
        scope.system = true;
    }
    return scope_is_users(&scope, process_identity.program);
}

void identity_stamp(void)
{
    process_identity.pid = (uint32_t)os_syscall(SYS_getpid);
    process_identity.ppid = (uint32_t)os_syscall(SYS_getppid);
    process_identity.started_ns = os_clock(CLOCK_REALTIME);
}

void identity_read(char **argv, char **environment)
{
    struct identity *self = &process_identity;
    identity_stamp();
    self->command = begin_string(CHANNEL_MAX_COMMAND);
    text_add_words(&self->command, argv);
    end_string(&self->command, "the command");

    const char *folder = read_folder();
    self->program = read_program(folder);
    self->library = read_library(folder);
    read_options(folder, environ == environment);
    self->covered = is_covered();

    struct text_buffer options = begin_string(OPTIONS_MAX_TEXT);
    options_format(&process_options, &options);
    self->inheritance.library = self->library;
    self->inheritance.options = end_string(&options, "the options");
    self->helper_environment = keep_helper_environment(options.bytes);
    read_lsan_options(folder);
}
