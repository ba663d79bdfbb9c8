#include "base/message.h"

#include "base/escape.h"

void message_send(const struct messenger *messenger, enum snapstack_message kind, const char *format, ...)
{
    if (!messenger->on_message)
        return;
    CLEANUP(arena_free) struct arena scratch = {0};
    const char *text = ARENA_PRINT_ARGUMENTS(&scratch, format);
    if (text)
        messenger->on_message(messenger->context, kind, escape_text(&scratch, text));
}

void message_end_progress(const struct messenger *messenger)
{
    message_send(messenger, SNAPSTACK_MESSAGE_PROGRESS, "%s", "");
}
