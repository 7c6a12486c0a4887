/* What has become of each process under the launcher, so that none goes unmentioned. */
#ifndef BILGE_TOOLS_LAUNCH_TREE_H
#define BILGE_TOOLS_LAUNCH_TREE_H

#include "tools/bilge/session/message.h"
#include "tools/bilge/session/session.h"

#include <sys/types.h>

struct tree;

struct tree *tree_new(struct session *session);
void tree_free(struct tree *tree);

/* Any message but a record. The first must be the CHANNEL_SPAWNED of the command. `sender` is the
 * pid that the launcher knows it by. */
void tree_note(struct tree *tree, const struct message *message, pid_t sender);

/* Takes the record of a clean process if so many are listed that the rest are only counted. */
bool tree_only_counts(struct tree *tree, const struct message *message);

/* The process that session_take made of a message. */
void tree_note_record(struct tree *tree, const struct message *message, struct process *process);

/* The process counts as not checked, whatever else it sends. */
void tree_note_bad_record(struct tree *tree, const struct message *message, const char *fault);

/* Inspects the processes that have outlived the command. Those may be sending messages, which
 * `meanwhile` must read. When it returns false, the rest are left unchecked. */
void tree_check_survivors(struct tree *tree, bool (*meanwhile)(void *), void *context);

/* Sees which processes still run. Read the messages that were sent meanwhile before tree_list. */
void tree_call_roll(struct tree *tree);

/* Adds every process to the report, the command first. Its wait status is NULL if unknown. */
void tree_list(struct tree *tree, const int *command_status);

#endif
