/* One report in the making, from the options that shape it to the files that it ends in. */
#ifndef BILGE_TOOLS_SESSION_SESSION_H
#define BILGE_TOOLS_SESSION_SESSION_H

#include "options/options.h"
#include "report/model/model.h"
#include "report/policy/rules.h"
#include "tools/bilge/session/message.h"

struct session {
    struct options *options;
    struct report *report;
    struct report *since; /* as --since names it, or NULL */
    struct rules *rules;
    const char *lsan_suppressions; /* as the launcher's own LSAN_OPTIONS names them, if loaded */
    struct table *rule_files;      /* those that other processes' LSAN_OPTIONS name */

    /* For other front ends, which may set these after session_open. */
    bool (*write_output)(struct session *session, const char *pattern, struct failure *failure);
    void (*on_judged)(struct session *session, struct process *process); /* as each comes */
    bool keep_descriptors; /* the launcher writes to some other than standard error */
    void *context;
};

/* Checks every file that the options name. `settings` is NULL, or stands for the options' rules. */
bool session_open(struct session *session, struct options *options,
                  const struct rules_settings *settings, struct failure *failure);

/* What to send back. It lives as long as the session. */
struct answer {
    const uint8_t *bytes;
    size_t size;
    bool logged;       /* to LeakSanitizer's log_path */
    const char *fault; /* why the record could not be read, or NULL */
};

/* Reads a message's record. Returns its judged process, not yet listed, or NULL for a query or a
 * bad record. */
struct process *session_take(struct session *session, const struct message *message,
                             struct answer *answer);

void session_judge(struct session *session, struct process *process);

/* Whether it has anything to report that no rule suppresses. */
bool process_has_news(const struct process *process);

/* Writes the outputs, or text on standard error. `command_status` is as a shell would give it.
 * Returns the verdict's status, or STATUS_TROUBLE if an output could not be written, or 0. */
int session_conclude(struct session *session, int command_status);

/* For a gate that ends with 125, 126 or 127 before its command has run: replaces the outputs, which
 * may still hold an earlier run's pass. `words` is NULL for a gate on saved records. */
void conclude_unstarted_gate(const struct options *options, char **words, int status,
                             const char *trouble);

void session_close(struct session *session);

/* Keeps our own descriptors off 0, 1 and 2 if those are closed. A program still finds them so. */
void occupy_standard_descriptors(void);

/* Prints "bilge: " and one line on standard error. Returns STATUS_TROUBLE. */
int complain(const char *format, ...) __attribute__((format(printf, 1, 2)));

#endif
