/* Tasks that the program starts with clone in its own memory. They have no thread-local storage
 * that bilge could use, so they cannot be stopped, and nor can the world while one lives.
 * Context: anywhere. */
#ifndef BILGE_WORLD_GUESTS_H
#define BILGE_WORLD_GUESTS_H

#include <stdbool.h>

struct guest;

/* Before clone, and after it with its result. The others accept the NULL that the first may give.
 */
struct guest *guest_expect(bool shares_storage);
void guest_arrive(struct guest *guest, int id);

/* Called by the guest as it begins, and as it ends if it gets the chance. */
void guest_enter(struct guest *guest);
void guest_leave(struct guest *guest);

/* The caller, if it is one. */
struct guest *guest_self(void);

/* Whether any is left. */
bool guests_are_present(void);

#endif
