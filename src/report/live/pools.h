/* Runtimes that carve their objects from mappings of their own, where bilge cannot tell one site
 * from another. */
#ifndef BILGE_REPORT_LIVE_POOLS_H
#define BILGE_REPORT_LIVE_POOLS_H

#include "report/live/view.h"

/* What to tell the reader if such a pool is large or has grown, or NULL. */
const char *live_pool_advice(struct pool *pool, const struct live_view *view);

#endif
