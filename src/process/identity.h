/* Who this process is and what it was asked, as read once at start. Afterwards only a forked child
 * changes it, so it may be read anywhere. */
#ifndef BILGE_PROCESS_IDENTITY_H
#define BILGE_PROCESS_IDENTITY_H

#include "options/lsan_options.h"
#include "options/options.h"
#include "protocol/environment.h"

struct identity {
    uint32_t pid, ppid;
    uint64_t started_ns; /* since 1970 */
    bool forked;
    bool read_own_options;  /* from BILGE_OPTIONS, so that nobody has checked their files */
    bool checks_on_request; /* whether LeakSanitizer's calls for a check do anything */
    bool covered;           /* by `collect` */
    const char *program;
    const char *library;
    struct text_buffer command; /* a copy, since programs overwrite their arguments */
    const char *rules;          /* from __lsan_default_suppressions, or "" */
    struct lsan_options lsan;
    struct text_buffer lsan_text;   /* as CHANNEL_RECORD carries it */
    struct inheritance inheritance; /* all NULL until the library has started */
    char **helper_environment;      /* for a `bilge` started in the launcher's place */
};

extern struct identity process_identity;

/* Also fills process_options, and hides the inheritance. Ends the process if an option is bad.
 * Context: the library's constructor. */
void identity_read(char **argv, char **environment);

/* Takes the pid and the time. Context: at start, and in a forked child. */
void identity_stamp(void);

#endif
