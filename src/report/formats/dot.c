/* A box for each finding, with the tree of what it owns and its loops. */
#include "report/findings/words.h"
#include "report/formats/formats.h"

/* Graphviz's layout takes minutes on thousands of boxes, and it refuses very long strings. */
enum { MAX_FINDINGS = 100, MAX_LINE = 200 };

struct writer {
    FILE *out;
    const struct digest *digest;
    size_t nodes;
};

static void write_line(FILE *out, const char *text)
{
    size_t i = 0;
    for (; text[i] && (i < MAX_LINE || (text[i] & 0xc0) == 0x80); i++)
        if (text[i] == '&')
            fputs("&amp;", out);
        else
            fprintf(out, "%s%c", text[i] == '"' || text[i] == '\\' ? "\\" : "", text[i]);
    fputs(text[i] ? "...\\n" : "\\n", out);
}

/* `second` may be NULL. */
static void write_label(FILE *out, const char *first, const char *second)
{
    fputs("label=\"", out);
    write_line(out, first);
    if (second)
        write_line(out, second);
    fputc('"', out);
}

static size_t write_node(struct writer *writer, const char *style, const char *first,
                         const char *second)
{
    fprintf(writer->out, "    n%zu [%s", writer->nodes, style);
    write_label(writer->out, first, second);
    fputs("];\n", writer->out);
    return writer->nodes++;
}

static void write_loop(struct writer *writer, const struct cycle *cycles, size_t owner)
{
    static const char style[] = "shape=ellipse, color=firebrick, ";
    struct pool *pool = writer->digest->pool;
    size_t first = writer->nodes;
    uint64_t rest = cycles->loop_length - cycles->edge_count;
    for (size_t i = 0; i < cycles->edge_count; i++)
        write_node(writer, style,
                   call_list_of(writer->digest->labeller, cycles->edges[i].stack)->site->text,
                   words_count(pool, cycles->edges[i].block_size, "byte"));
    if (rest > 0)
        write_node(writer, style, words_count(pool, rest, "more block"), NULL);
    size_t count = writer->nodes - first;
    fprintf(writer->out, "    n%zu -> n%zu [style=dotted, arrowhead=none];\n", owner, first);
    for (size_t i = 0; i < count; i++) {
        fprintf(writer->out, "    n%zu -> n%zu [color=firebrick, ", first + i,
                first + (i + 1) % count);
        write_label(writer->out, i < cycles->edge_count ? words_edge(pool, &cycles->edges[i]) : "",
                    NULL);
        fputs("];\n", writer->out);
    }
}

static size_t write_branch(struct writer *writer, const struct branch *branch)
{
    size_t node = write_node(writer, "", branch->calls->site->text,
                             words_amount_of(writer->digest->pool, branch->kind, branch->own));
    if (branch->cycles.edge_count > 0)
        write_loop(writer, &branch->cycles, node);
    for (size_t i = 0; i < branch->branch_count; i++) {
        size_t owned = write_branch(writer, branch->branches[i]);
        fprintf(writer->out, "    n%zu -> n%zu;\n", node, owned);
    }
    return node;
}

void write_dot(FILE *stream, const struct digest *digest)
{
    struct pool *pool = digest->pool;
    struct writer writer = { stream, digest, 0 };
    size_t count = digest->finding_count < MAX_FINDINGS ? digest->finding_count : MAX_FINDINGS;
    size_t rest = digest->finding_count - count;
    fputs("digraph bilge {\n  graph [rankdir=LR, labelloc=t, fontname=Helvetica, ", stream);
    write_label(stream, words_summary(digest)[0],
                rest ? pool_format(pool, "%s not drawn", words_count(pool, rest, "finding"))
                     : NULL);
    fputs("];\n  node [shape=box, fontname=Helvetica];\n  edge [fontname=Helvetica];\n", stream);
    /* Graphviz stacks the boxes from the bottom up. */
    for (size_t i = count; i-- > 0;) {
        const struct finding *finding = digest->findings[i];
        fprintf(stream, "  subgraph cluster%zu {\n    graph [color=gray, labeljust=l, ", i);
        write_label(stream,
                    pool_format(pool, "#%zu %s", finding->number, words_finding(pool, finding)),
                    words_judgement(pool, &finding->group->judgement));
        fputs("];\n", stream);
        write_branch(&writer, &finding->root);
        fputs("  }\n", stream);
    }
    fputs("}\n", stream);
}
