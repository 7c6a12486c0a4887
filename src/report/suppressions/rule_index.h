/* Finds the few rules that one name could bear on, among thousands.
 *
 * Each rule is filed under one of its patterns, its anchor, which some subject of a stack must
 * match for the rule to do so. Each distinct subject is tried once. */
#ifndef BILGE_REPORT_SUPPRESSIONS_RULE_INDEX_H
#define BILGE_REPORT_SUPPRESSIONS_RULE_INDEX_H

#include "report/suppressions/suppressions.h"

struct rule_list {
    struct suppression *rule;
    const struct pattern *anchor;
    struct rule_list *next;
};

struct rule_index *rule_index_new(const struct suppressions *set);

/* The rules whose anchor is of this type and matches the subject. */
const struct rule_list *rule_index_find(struct rule_index *index, enum pattern_type type,
                                        const char *subject);

#endif
