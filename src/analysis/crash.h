/* Why a process died. */
#pragma once

#include "snapshot/snapshot.h"

struct symbol_scope;
struct unwinder;

/* Fills in the snapshot's crash, if a signal ended the process. */
void crash_examine(struct snapshot *snapshot, struct unwinder *unwinder, struct symbol_scope *symbols);

/* "SIGSEGV", or "signal 40". */
struct crash_name {
    char text[24];
};
struct crash_name crash_signal_name(int number);
/* "SEGV_MAPERR", or the number. */
struct crash_name crash_code_name(const struct fatal_signal *signal);

/* Whether a process sent it, so that sender_pid means something. */
bool crash_was_sent(const struct fatal_signal *signal);

/* The frame to blame, or NULL. */
const struct frame *crash_frame(const struct snapshot *snapshot);
