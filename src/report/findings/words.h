/* The phrases that every format for people uses. All are printable, and live in the pool. */
#ifndef BILGE_REPORT_FINDINGS_WORDS_H
#define BILGE_REPORT_FINDINGS_WORDS_H

#include "report/findings/digest.h"

/* "1,024" */
const char *words_number(struct pool *pool, uint64_t number);

/* "1 block", "2 blocks" */
const char *words_count(struct pool *pool, uint64_t count, const char *noun);

/* "160 bytes in 10 blocks" */
const char *words_amount(struct pool *pool, struct record_amount amount);

/* The same for blocks, and for a resource "8,192 bytes in 2 mappings" or "3 descriptors". */
const char *words_amount_of(struct pool *pool, enum record_kind kind, struct record_amount amount);

/* "block", "mapping" */
const char *words_unit(enum record_kind kind);

/* "allocated by malloc in" */
const char *words_origin(struct pool *pool, enum record_kind kind, const struct stack *stack);

/* "a cycle: a ring of 10 blocks" */
const char *words_cycles(struct pool *pool, const struct cycle *cycles);

/* "160 bytes in 10 blocks lost in a cycle: a ring of 10 blocks" */
const char *words_finding(struct pool *pool, const struct finding *finding);

/* "64 bytes in 4 blocks from make_node (tree.c:14), retaining 96 bytes" */
const char *words_branch(struct pool *pool, const struct branch *branch);

/* "struct node.parent at offset 8" */
const char *words_edge(struct pool *pool, const struct edge *edge);

const char *words_notice(struct pool *pool, const struct notice *notice);

/* "in 3 processes: ./a, ./b" */
const char *words_affected(struct pool *pool, const struct affected_processes *affected);

/* Each is NULL if there is nothing to say. */
const char *words_judgement(struct pool *pool, const struct judgement *judgement);
const char *words_change(struct pool *pool, const struct finding *finding);
const char *words_reclaimed(const struct digest *digest, const struct finding *finding);
const char *words_generations(struct pool *pool, const struct finding *finding);

/* The closing lines, ended by NULL. */
const char *const *words_summary(const struct digest *digest);

/* What to say before all else, if a process crashed after blocks were freed or dropped; or NULL. */
const char *words_crash(const struct digest *digest);

/* Names for programs to read. */
extern const char *const kind_names[RECORD_KINDS];
extern const char *const shape_names[RECORD_SHAPES];
extern const char *const note_names[RECORD_NOTE_KINDS];
extern const char *const trigger_names[RECORD_TRIGGERS];
extern const char *const standing_names[STANDING_SUPPRESSED + 1];
extern const char *const change_names[CHANGE_FIXED + 1];

#endif
