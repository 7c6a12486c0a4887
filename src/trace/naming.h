/* Words for a holder and for the block itself, from what the stopped program has at hand. */
#ifndef BILGE_TRACE_NAMING_H
#define BILGE_TRACE_NAMING_H

#include "trace/search.h"

/* "struct config.path" or "banner", or NULL. `task` has just used the holder, or is NULL. */
const char *name_holder(struct subject *subject, const struct holder *holder,
                        const struct task *task);

/* For a holder with no name. */
const char *describe_holder(struct subject *subject, const struct holder *holder);

/* A C++ object's class or a GObject's type, or NULL. For the second, `task` calls g_type_name. */
const char *name_type(struct quarry *quarry, const struct stack *allocation, struct task *task);

#endif
