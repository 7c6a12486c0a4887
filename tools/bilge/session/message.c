#include "tools/bilge/session/message.h"

#include "report/load/read.h"

#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

static bool has_token(const struct channel_header *header, const char *token)
{
    int difference = 0; /* in constant time */
    for (size_t i = 0; i < CHANNEL_TOKEN_SIZE; i++)
        difference |= header->token[i] ^ token[i];
    return difference == 0;
}

static bool accept_header(struct message *message, const char *token)
{
    const struct channel_header *header = &message->header;
    message->is_trusted = !token || has_token(header, token);
    if (!message->is_trusted || header->text_size > CHANNEL_MAX_TEXT ||
        header->command_size > CHANNEL_MAX_COMMAND || header->record_size > RECORD_MAX_SIZE)
        return false;
    message->record = calloc(1, header->record_size + header->text_size + header->command_size + 3);
    if (!message->record)
        return false;
    message->text = message->record + header->record_size + 1;
    message->command = message->text + header->text_size + 1;
    return true;
}

/* Reads toward one piece, which starts `*start` bytes into the message. */
static enum message_state fill(struct message *message, int connection, size_t *start, void *piece,
                               size_t size)
{
    size_t end = *start + size;
    while (message->received < end) {
        ssize_t got =
            read(connection, (char *)piece + (message->received - *start), end - message->received);
        if (got <= 0)
            return got < 0 && errno == EAGAIN ? MESSAGE_PARTIAL : MESSAGE_BROKEN;
        message->received += (size_t)got;
    }
    *start = end;
    return MESSAGE_COMPLETE;
}

enum message_state message_receive(struct message *message, int connection, const char *token)
{
    struct channel_header *header = &message->header;
    size_t start = 0;
    enum message_state state = fill(message, connection, &start, header, sizeof *header);
    if (state == MESSAGE_COMPLETE && !message->record && !accept_header(message, token))
        return MESSAGE_BROKEN;
    if (state == MESSAGE_COMPLETE)
        state = fill(message, connection, &start, message->text, header->text_size);
    if (state == MESSAGE_COMPLETE)
        state = fill(message, connection, &start, message->command, header->command_size);
    if (state == MESSAGE_COMPLETE)
        state = fill(message, connection, &start, message->record, header->record_size);
    return state;
}

void message_free(struct message *message)
{
    free(message->record);
}
