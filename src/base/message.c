#include "base/message.h"

#include "base/escape.h"

void message_send(const struct messenger *messenger, enum snapstack_message kind, const char *format, ...)
{
    if (!messenger->on_message)
        return;
    CLEANUP(arena_free) struct arena scratch = {0};
    va_list args;
    va_start(args, format);
    const char *text = arena_vprintf(&scratch, format, args);
    va_end(args);
    if (text)
        messenger->on_message(messenger->context, kind, escape_text(&scratch, text));
}

void message_end_progress(const struct messenger *messenger)
{
    message_send(messenger, SNAPSTACK_MESSAGE_PROGRESS, "%s", "");
}
