/* The thread that takes inspectors' requests and holds the replies. It does nothing else, since it
 * cannot see the program's descriptors. */
#ifndef BILGE_DELIVERY_INSPECTION_SERVER_H
#define BILGE_DELIVERY_INSPECTION_SERVER_H

#include "base/vector.h"
#include "protocol/inspection.h"

struct door_keeper {
    /* Waits for the reply, which lasts until `release`. NULL if the door is to close. */
    const struct bytes *(*serve)(const struct inspection_request *request);
    void (*release)(void);
    bool (*should_close)(void);
    bool for_root_alone;
};

/* Context: a task, which this takes over until the door closes. It uses no thread-local storage. */
void door_run(const struct door_keeper *keeper);

/* Makes that task ask `should_close` now. Context: anywhere. */
void door_rouse(uint32_t tid);

#endif
