/* SARIF 2.1.0, with the properties that GitHub code scanning requires. */
#include "config.h"
#include "report/findings/words.h"
#include "report/formats/formats.h"
#include "report/formats/text.h"
#include "report/formats/values.h"

#include <libiberty/safe-ctype.h>
#include <string.h>
#include <unistd.h>

/* GitHub shows no more results, and refuses a file that compresses to over 10 MB. */
enum { MAX_RESULTS = 5000, MAX_CALLERS = 12 };

enum rule {
    RULE_LEAK,
    RULE_CYCLE,
    RULE_UNCLOSED,
    RULE_POSSIBLE,
    RULE_BAD_FREE,
    RULE_MAPPING,
    RULE_THREAD,
    RULE_DESCRIPTOR,
    RULES
};

static const struct {
    const char *id, *title, *description, *help;
} rules[RULES] = {
    { "leak", "Memory leak", "No pointer to this block was left, and it was never freed.",
      "Free the block, and what it owns, before the last pointer to it is dropped." },
    { "cycle", "Lost cycle", "These blocks point to one another, and nothing else does.",
      "Free every member, or make one pointer of the loop a weak one." },
    { "unclosed", "Stream lost while open",
      "No pointer to this stream or directory was left, and it was never closed.",
      "Call fclose or closedir on every path." },
    { "possible-leak", "Possible memory leak",
      "Only a pointer that is tagged, unaligned or just outside this block leads to it.",
      "Check whether the program can still free the block." },
    { "bad-free", "Bad free", "The address was freed already, or is not the start of a block.",
      "Free each block once, by the address that its allocation returned." },
    { "mapping", "Lost mapping",
      "No pointer into this mapping was left, and it was never unmapped.",
      "Call munmap, for the whole length, before the last pointer to it is dropped." },
    { "thread", "Thread never joined",
      "This thread finished, and keeps its stack until it is joined.",
      "Call pthread_join or pthread_detach." },
    { "descriptor", "Descriptor left open", "This descriptor was still open at the check.",
      "Close it on every path, or adopt it in a baseline if it is meant to stay open." },
};

struct writer {
    const struct digest *digest;
    struct pool *pool;
    const char *root; /* of the repository */
    json_t *results, *notifications;
    json_t *steps; /* for each label, built once and shared */
};

static const char *repository_root(struct pool *pool, const char *folder)
{
    char *candidate = pool_string(pool, folder);
    for (char *slash; (slash = strrchr(candidate, '/')); *slash = '\0')
        if (access(pool_format(pool, "%s/.git", candidate), F_OK) == 0)
            return candidate;
    return folder;
}

static const char *uri_of(struct pool *pool, const char *path)
{
    char *uri = pool_allocate(pool, sizeof "file://" + 3 * strlen(path), 1);
    char *end = stpcpy(uri, path[0] == '/' ? "file://" : "");
    for (const unsigned char *at = (const unsigned char *)path; *at; at++)
        end += snprintf(end, 4, ISALNUM(*at) || strchr("/-._~", *at) ? "%c" : "%%%02X", *at);
    return uri;
}

/* Braces are SARIF's placeholders, and brackets its links. */
static json_t *message_value(struct pool *pool, const char *text)
{
    char *escaped = pool_allocate(pool, strlen(text) + 1, 2);
    for (char *end = escaped; *text; *end++ = *text++)
        if (*text == '{' || *text == '}')
            *end++ = *text;
        else if (*text == '[' || *text == ']')
            *end++ = '\\';
    return json_pack("{ss}", "text", escaped);
}

static json_t *location_value(const struct writer *writer, const struct label *label)
{
    const struct module *module = label->frame->module;
    const char *path = label->place->file        ? label->place->file
                       : module && *module->path ? module->path
                                                 : "unknown";
    const char *relative = path_under(path, writer->root);
    json_int_t line = label->place->line ? label->place->line : 1;
    json_int_t end_column = 1 + (label->source_width ? (json_int_t)label->source_width : 1);
    return json_pack("{s{s{ss} s{sI si sI sI}} so}", "physicalLocation", "artifactLocation", "uri",
                     uri_of(writer->pool, relative && *relative ? relative : path), "region",
                     "startLine", line, "startColumn", 1, "endLine", line, "endColumn", end_column,
                     "message", message_value(writer->pool, label->text));
}

/* An alert on a file outside the repository is shown nowhere, so a caller inside it does better. */
static const struct label *primary_label(const struct writer *writer, const struct call_list *calls)
{
    for (size_t i = calls->site_index; i < calls->label_count; i++) {
        const char *file = calls->labels[i]->place->file;
        if (file && (file[0] != '/' || path_under(file, writer->root)))
            return calls->labels[i];
    }
    return calls->site;
}

static void add_result(const struct writer *writer, enum rule rule, const struct call_list *calls,
                       const struct judgement *judgement, const char *message, const char *identity)
{
    static const char *const levels[] = {
        [STANDING_FAILS] = "error", [STANDING_GROWN] = "warning", [STANDING_LISTED] = "warning",
        [STANDING_SYSTEM] = "note", [STANDING_KNOWN] = "note",    [STANDING_SUPPRESSED] = "note"
    };
    json_t *steps = json_array();
    size_t end = calls->site_index + 1 + MAX_CALLERS;
    for (size_t i = end < calls->label_count ? end : calls->label_count; i-- > 0;)
        json_array_append(steps, json_array_get(writer->steps, calls->labels[i]->id));
    json_array_append_new(writer->results,
                          json_pack("{ss si ss so s[o] s{ss} s[{s[{so}]}]}", "ruleId",
                                    rules[rule].id, "ruleIndex", (int)rule, "level",
                                    levels[judgement->standing], "message",
                                    message_value(writer->pool, message), "locations",
                                    location_value(writer, primary_label(writer, calls)),
                                    "partialFingerprints", "primaryLocationLineHash", identity,
                                    "codeFlows", "threadFlows", "locations", steps));
}

static void add_finding(const struct writer *writer, const struct finding *finding)
{
    static const enum rule by_kind[RECORD_KINDS] = {
        [RECORD_CYCLE] = RULE_CYCLE,           [RECORD_POSSIBLE] = RULE_POSSIBLE,
        [RECORD_STREAM] = RULE_UNCLOSED,       [RECORD_DIRECTORY] = RULE_UNCLOSED,
        [RECORD_MAPPING] = RULE_MAPPING,       [RECORD_THREAD] = RULE_THREAD,
        [RECORD_DESCRIPTOR] = RULE_DESCRIPTOR,
    };
    const struct branch *root = &finding->root;
    const char *details = strchr(text_of_finding(writer->digest, finding, false), '\n');
    add_result(writer, by_kind[root->kind], finding_lead(finding), &finding->group->judgement,
               pool_format(writer->pool, "%s.\n%s", words_finding(writer->pool, finding), details),
               finding->identity);
}

static void add_notice(const struct writer *writer, const struct notice *notice)
{
    const char *text = text_of_notice(writer->digest, notice);
    if (notice->calls && note_kind_is_bad_free(notice->kind)) {
        add_result(writer, RULE_BAD_FREE, notice->calls, &notice->judgement, text,
                   notice->identity);
        return;
    }
    json_array_append_new(
        writer->notifications,
        json_pack("{ss so}", "level",
                  notice->judgement.standing == STANDING_FAILS ? "error" : "warning", "message",
                  message_value(writer->pool, text)));
}

static json_t *driver_value(void)
{
    json_t *descriptions = json_array();
    for (size_t i = 0; i < RULES; i++)
        json_array_append_new(
            descriptions, json_pack("{ss s{ss} s{ss} s{ss}}", "id", rules[i].id, "shortDescription",
                                    "text", rules[i].title, "fullDescription", "text",
                                    rules[i].description, "help", "text", rules[i].help));
    return json_pack("{ss ss so}", "name", PACKAGE_NAME, "version", PACKAGE_VERSION, "rules",
                     descriptions);
}

/* Returns how many fitted. Those that fail come first, so that they always do. */
static size_t add_findings(const struct writer *writer)
{
    size_t added = 0;
    for (int fails = 1; fails >= 0; fails--)
        for (size_t i = 0; i < writer->digest->finding_count; i++) {
            const struct finding *finding = writer->digest->findings[i];
            if (finding->fails_verdict == fails && json_array_size(writer->results) < MAX_RESULTS) {
                add_finding(writer, finding);
                added++;
            }
        }
    return added;
}

/* A gate that found leaks has done its job, and its results say so. Any other failure has not. */
static json_t *invocation_value(const struct writer *writer)
{
    const struct verdict *verdict = &writer->digest->report->verdict;
    bool succeeded = verdict->status == VERDICT_PASSED ||
                     (verdict->status == VERDICT_LEAKED && !verdict->command_status &&
                      json_array_size(writer->results) > 0);
    if (!succeeded)
        json_array_append_new(writer->notifications,
                              json_pack("{ss so}", "level", "error", "message",
                                        message_value(writer->pool, verdict->line)));
    return json_pack("{sb so* s{ss} so}", "executionSuccessful", succeeded, "exitCode",
                     verdict->line ? json_integer(verdict->status) : NULL, "workingDirectory",
                     "uri", uri_of(writer->pool, pool_format(writer->pool, "%s/", writer->root)),
                     "toolExecutionNotifications", writer->notifications);
}

void write_sarif(FILE *stream, const struct digest *digest)
{
    struct pool *pool = digest->pool;
    struct writer writer = {
        digest,       pool,         repository_root(pool, digest->labeller->folder),
        json_array(), json_array(), json_array()
    };
    for (size_t i = 0; i < digest->labeller->label_count; i++)
        json_array_append_new(
            writer.steps,
            json_pack("{so}", "location", location_value(&writer, digest->labeller->labels[i])));
    for (size_t i = 0; i < digest->notice_count && i < MAX_RESULTS; i++)
        add_notice(&writer, digest->notices[i]);
    size_t added = add_findings(&writer);
    if (added < digest->finding_count)
        json_array_append_new(writer.notifications,
                              json_pack("{ss s{ss+}}", "level", "warning", "message", "text",
                                        words_count(pool, digest->finding_count - added, "finding"),
                                        " did not fit in this file"));
    json_t *invocation = invocation_value(&writer);
    write_value(stream, json_pack("{ss ss s[{s{so} ss s[o] so}]}", "$schema",
                                  "https://json.schemastore.org/sarif-2.1.0.json", "version",
                                  "2.1.0", "runs", "tool", "driver", driver_value(), "columnKind",
                                  "unicodeCodePoints", "invocations", invocation, "results",
                                  writer.results));
    json_decref(writer.steps);
}
