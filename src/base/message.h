/* Progress and notes, passed to the caller's on_message. */
#pragma once

#include "snapstack.h"

/* A zeroed one drops everything. */
struct messenger {
    void (*on_message)(void *context, enum snapstack_message kind, const char *text);
    void *context;
};

/* The text is escaped. Call these only on the thread that called the library. */
__attribute__((format(printf, 3, 4))) void message_send(const struct messenger *messenger,
                                                        enum snapstack_message kind, const char *format, ...);
void message_end_progress(const struct messenger *messenger);
