/* Folds trees of groups into one small tree of sites. */
#ifndef BILGE_REPORT_FINDINGS_FOLD_H
#define BILGE_REPORT_FINDINGS_FOLD_H

#include "report/findings/digest.h"

/* Adds a group and all that it owns. `index` finds the branches made so far, and may be shared by
 * many findings. */
void fold_groups(struct digest *digest, struct table *index, struct finding *finding,
                 const struct group *root);

/* After the last group: sums and sorts. */
void fold_finish(struct branch *branch);

#endif
