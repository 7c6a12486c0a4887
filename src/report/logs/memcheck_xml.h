/* Memcheck's XML, in version 4 of its protocol. A document is written in parts, so that one that
 * all processes share can hold the errors of children too. */
#ifndef BILGE_REPORT_LOGS_MEMCHECK_XML_H
#define BILGE_REPORT_LOGS_MEMCHECK_XML_H

#include "report/logs/memcheck_errors.h"

#include <stdio.h>

struct memcheck_document {
    struct pool *pool;
    const struct memcheck_settings *settings;
    const char *const *tool_words; /* bilge-valgrind and its options */
    size_t tool_word_count;
    const char *const *variables; /* that the file's name is made from */
    size_t variable_count;
    const char *comment; /* markup of the user's, or NULL */
    size_t error_count;  /* so far */
};

void memcheck_xml_begin(struct memcheck_document *document, uint32_t pid, uint32_t ppid,
                        const char *const *command, size_t argument_count, FILE *stream);

void memcheck_xml_add_child(struct memcheck_document *document,
                            const struct memcheck_result *result, FILE *stream);

/* With the errors of the process that the document is about. */
void memcheck_xml_end(struct memcheck_document *document, const struct memcheck_result *result,
                      FILE *stream);

#endif
