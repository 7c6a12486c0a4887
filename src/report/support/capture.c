#include "report/support/capture.h"

#include <libiberty/libiberty.h>
#include <stdlib.h>

FILE *capture_start(struct capture *capture)
{
    capture->stream = open_memstream(&capture->bytes, &capture->size);
    if (!capture->stream)
        xmalloc_failed(BUFSIZ);
    return capture->stream;
}

const char *capture_end(struct capture *capture, struct pool *pool)
{
    if (fclose(capture->stream) != 0)
        xmalloc_failed(capture->size);
    const char *text = pool_copy(pool, capture->bytes, capture->size);
    free(capture->bytes);
    return text;
}
