/* Some readers go by lines, so the layout is Valgrind's own. */
#include "report/logs/memcheck_xml.h"

#include "report/support/printable.h"
#include "text/text.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

struct writer {
    struct memcheck_document *document;
    struct pool *pool;
    FILE *stream;
};

static void inline_element(const struct writer *writer, const char *name, const char *text)
{
    fprintf(writer->stream, "<%s>", name);
    write_xml_text(writer->stream, printable(writer->pool, text));
    fprintf(writer->stream, "</%s>", name);
}

/* Nothing, if the text is NULL. */
static void element(const struct writer *writer, int indent, const char *name, const char *text)
{
    if (!text)
        return;
    fprintf(writer->stream, "%*s", indent, "");
    inline_element(writer, name, text);
    putc('\n', writer->stream);
}

static void write_words(const struct writer *writer, const char *name, const char *const *words,
                        size_t count)
{
    fprintf(writer->stream, "  <%s>\n", name);
    element(writer, 4, "exe", count ? words[0] : VALGRIND_UNKNOWN);
    for (size_t i = 1; i < count; i++)
        element(writer, 4, "arg", words[i]);
    fprintf(writer->stream, "  </%s>\n", name);
}

static void write_status(const struct writer *writer, const char *state, uint64_t nanoseconds)
{
    fprintf(writer->stream, "<status>\n  <state>%s</state>\n  <time>%s </time>\n</status>\n\n",
            state, memcheck_time(writer->pool, nanoseconds));
}

void memcheck_xml_begin(struct memcheck_document *document, uint32_t pid, uint32_t ppid,
                        const char *const *command, size_t argument_count, FILE *stream)
{
    const struct writer writer = { document, document->pool, stream };
    document->error_count = 0;
    fputs("<?xml version=\"1.0\"?>\n\n<valgrindoutput>\n\n<protocolversion>4</protocolversion>\n"
          "<protocoltool>memcheck</protocoltool>\n\n<preamble>\n",
          stream);
    element(&writer, 2, "line", MEMCHECK_BANNER);
    element(&writer, 2, "line", memcheck_command(writer.pool, command, argument_count));
    fprintf(stream, "</preamble>\n\n<pid>%u</pid>\n<ppid>%u</ppid>\n<tool>memcheck</tool>\n", pid,
            ppid);
    for (size_t i = 0; i < document->variable_count; i++) {
        fputs("<logfilequalifier> ", stream);
        inline_element(&writer, "var", document->variables[i]);
        putc(' ', stream);
        inline_element(&writer, "value", getenv(document->variables[i]) ?: "");
        fputs(" </logfilequalifier>\n", stream);
    }
    /* The protocol has this unescaped, so that it can hold elements. */
    if (document->comment)
        fprintf(stream, "<usercomment>%s</usercomment>\n", document->comment);
    fputs("\n<args>\n", stream);
    write_words(&writer, "vargv", document->tool_words, document->tool_word_count);
    write_words(&writer, "argv", command, argument_count);
    fputs("</args>\n\n", stream);
    write_status(&writer, "RUNNING", 0);
}

static void write_frame(const struct writer *writer, const struct valgrind_frame *frame)
{
    struct pool *pool = writer->pool;
    fprintf(writer->stream, "    <frame>\n      <ip>0x%" PRIX64 "</ip>\n", memcheck_address(frame));
    if (!frame->frame || frame->frame->module)
        element(writer, 6, "obj", memcheck_object(pool, frame));
    element(writer, 6, "fn", memcheck_function(pool, frame, writer->document->settings));
    if (frame->file) {
        size_t length = (size_t)(frame->source - frame->file);
        element(writer, 6, "dir", length ? pool_copy(pool, frame->file, length - 1 ?: 1) : NULL);
        element(writer, 6, "file", frame->source);
        element(writer, 6, "line", pool_format(pool, "%u", frame->line));
    }
    fputs("    </frame>\n", writer->stream);
}

/* Every error must have one, with at least one frame. */
static void write_stack(const struct writer *writer, const struct stack *stack)
{
    fputs("  <stack>\n", writer->stream);
    if (stack) {
        struct valgrind_frames frames;
        valgrind_frames_of(stack, &writer->document->settings->view, &frames);
        for (size_t i = frames.first_shown; i < frames.end_shown; i++)
            write_frame(writer, &frames.items[i]);
    } else {
        fputs("    <frame>\n      <ip>0x0</ip>\n    </frame>\n", writer->stream);
    }
    fputs("  </stack>\n", writer->stream);
}

/* The elements tell the first rule, but for "...", which they cannot. The raw text has it all. */
static void write_rules(const struct writer *writer, const char *text)
{
    FILE *stream = writer->stream;
    char *rest = pool_string(writer->pool, text + strlen("{\n"));
    fputs("  <suppression>\n", stream);
    element(writer, 4, "sname", strsep(&rest, "\n") + VALGRIND_RULE_INDENT);
    element(writer, 4, "skind", strsep(&rest, "\n") + VALGRIND_RULE_INDENT);
    for (const char *line; *(line = strsep(&rest, "\n")) != '}';) {
        line += VALGRIND_RULE_INDENT;
        const char *function = text_after(line, "fun:"), *object = text_after(line, "obj:");
        if (text_after(line, "match-leak-kinds:"))
            element(writer, 4, "skaux", line);
        if (!function && !object)
            continue;
        fputs("    <sframe> ", stream);
        inline_element(writer, function ? "fun" : "obj", function ?: object);
        fputs(" </sframe>\n", stream);
    }
    fputs("    <rawtext>\n<![CDATA[\n", stream);
    text = valid_utf8(writer->pool, text);
    for (const char *end; (end = strstr(text, "]]>")); text = end + 2)
        fprintf(stream, "%.*s]]]]><![CDATA[", (int)(end - text), text);
    fprintf(stream, "%s\n]]>\n    </rawtext>\n  </suppression>\n", text);
}

/* `origin` says which child it is from, or is NULL. */
static void write_error(const struct writer *writer, const struct memcheck_error *error,
                        const char *origin)
{
    FILE *stream = writer->stream;
    fprintf(stream, "<error>\n  <unique>0x%zx</unique>\n  <tid>1</tid>\n  <kind>%s</kind>\n",
            writer->document->error_count++, error->kind);
    if (error->leaked.blocks) {
        fputs("  <xwhat>\n", stream);
        element(writer, 4, "text", error->text);
        fprintf(stream,
                "    <leakedbytes>%" PRIu64 "</leakedbytes>\n    <leakedblocks>%" PRIu64
                "</leakedblocks>\n  </xwhat>\n",
                error->leaked.bytes, error->leaked.blocks);
    } else {
        element(writer, 2, "what", error->text);
    }
    write_stack(writer, error->stack);
    element(writer, 2, "auxwhat", error->detail);
    if (error->allocation) {
        element(writer, 2, "auxwhat", "Block was alloc'd at");
        write_stack(writer, error->allocation);
    }
    element(writer, 2, "auxwhat", origin);
    if (error->rules)
        write_rules(writer, error->rules);
    fputs("</error>\n\n", stream);
}

void memcheck_xml_add_child(struct memcheck_document *document,
                            const struct memcheck_result *result, FILE *stream)
{
    const struct writer writer = { document, document->pool, stream };
    const struct process *child = result->process;
    const char *origin =
        pool_format(writer.pool, "In process %u. %s", child->about.pid,
                    memcheck_command(writer.pool, child->command, child->argument_count));
    for (size_t i = 0; i < result->count; i++)
        write_error(&writer, &result->errors[i], origin);
}

static void write_pair(const struct writer *writer, uint64_t count, const char *name,
                       const char *text)
{
    fprintf(writer->stream, "  <pair>\n    <count>%" PRIu64 "</count>\n", count);
    element(writer, 4, name, text);
    fputs("  </pair>\n", writer->stream);
}

void memcheck_xml_end(struct memcheck_document *document, const struct memcheck_result *result,
                      FILE *stream)
{
    const struct writer writer = { document, document->pool, stream };
    size_t first_number = document->error_count;
    for (size_t i = 0; i < result->first_loss; i++)
        write_error(&writer, &result->errors[i], NULL);
    write_status(&writer, "FINISHED", memcheck_duration(result->process));
    for (size_t i = result->first_loss; i < result->count; i++)
        write_error(&writer, &result->errors[i], NULL);
    fputs("<errorcounts>\n", stream);
    for (size_t i = 0; i < result->first_loss; i++)
        write_pair(&writer, result->errors[i].count, "unique",
                   pool_format(writer.pool, "0x%zx", first_number + i));
    fputs("</errorcounts>\n\n<suppcounts>\n", stream);
    for (size_t i = 0; i < result->use_count; i++)
        write_pair(&writer, result->uses[i].count, "name", result->uses[i].name);
    fputs("</suppcounts>\n\n</valgrindoutput>\n\n", stream);
}
