/* The thread that takes inspectors' requests and holds the replies. It does nothing else, since it
 * cannot see the program's descriptors. */
#ifndef BILGE_DELIVERY_INSPECTION_SERVER_H
#define BILGE_DELIVERY_INSPECTION_SERVER_H

#include "base/vector.h"
#include "protocol/inspection.h"

struct inspection_handler {
    /* Waits for the reply, which lasts until `release`. NULL if the server is to stop. */
    const struct bytes *(*serve)(const struct inspection_request *request);
    void (*release)(void);
    bool (*should_stop)(void);
    bool for_root_alone;
};

/* Context: a task, which this takes over until the server stops. It uses no thread-local storage.
 */
void inspection_server_run(const struct inspection_handler *handler);

/* Makes that task ask `should_stop` now. Context: anywhere. */
void inspection_server_wake(uint32_t tid);

#endif
