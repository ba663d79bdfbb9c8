/* Taking a blocked thread, which needs no stop. These touch only the thread, so several can run at once. */
#pragma once

#include "base/clock.h"
#include "source/live/capture.h"

/* Makes it a thread that has not been taken. */
void blocked_forget(struct thread *thread);

/* The same, and reads its name and state. False if it has exited or runs no user code. */
bool blocked_begin(struct thread *thread);

/* A wait can last only microseconds, so looks come in bursts. The naps between them let the target run where
 * it shares our CPU. */
#define LOOKS_PER_NAP 32
#define NAP_NS (10 * NS_PER_US)

enum sighting {
    SIGHTING_RUNNING,
    SIGHTING_BLOCKED,
    SIGHTING_GONE, /* see has_exited and errnum */
};

/* Looks where it is, and learns from that whether it is fragile. */
enum sighting blocked_look(const struct capture *capture, struct thread *thread, struct task_position *ret);

/* The same, and if it is blocked throughout, takes it. Its regions may be lost even if not. */
enum sighting blocked_take(const struct capture *capture, struct thread *thread);

/* Whether it was blocked when taken and has not run since. Updates its CPU time. */
bool blocked_is_unmoved(const struct capture *capture, struct thread *thread);
