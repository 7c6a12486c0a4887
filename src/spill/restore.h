/* Pages that come back from disk for good, since the program is about to protect, lock or advise
 * them. Context: inside pass_run, with the collector lock. */
#ifndef BILGE_SPILL_RESTORE_H
#define BILGE_SPILL_RESTORE_H

#include "spill/pass.h"

/* Makes plain memory again of a range of whole pages, whose chunks are managed. It may fail. */
void restore_range(struct pass *pass, struct range range);

#endif
