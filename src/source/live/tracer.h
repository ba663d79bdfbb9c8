/* Stopping threads with ptrace, for their registers and one copy of their stacks. */
#pragma once

#include "source/live/capture.h"

enum hold_result {
    HOLD_TAKEN,
    HOLD_MISSED,  /* it had blocked or exited, or did not stop in time */
    HOLD_REFUSED, /* it has another tracer, or we may not use ptrace */
};

/* In which states a thread is stopped. "Blocked" is in a call that a stop does not harm. */
enum hold_mode { HOLD_IF_RUNNING = 1, HOLD_IF_BLOCKED = 2 };

struct hold {
    struct thread *thread;
    unsigned mode; /* of enum hold_mode */
    enum hold_result result;
    bool was_let_go_early; /* before while_held had returned */
};

/* Takes the threads, and calls while_held, unless it is NULL, while all that stopped are still held. That
 * must open no file. No thread is held or traced on return. */
void tracer_take(struct capture *capture, struct hold *holds, size_t count, void (*while_held)(void *context),
                 void *context);

/* Ends the threads of ours that tracer_take keeps for the next time. */
void tracer_dismiss_idle(struct capture *capture);
