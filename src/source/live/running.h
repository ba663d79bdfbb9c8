/* Taking threads that were found running: by a sample, by catching them blocked, or last by a stop. */
#pragma once

#include "source/live/capture.h"

/* Takes each, or sets its why_not_taken or has_exited. */
struct snapstack_error *running_take(struct capture *capture, struct thread *const *threads, size_t count);

/* Watches, once in its life, each thread that is to be stopped, for calls that a stop would harm. */
struct snapstack_error *running_vet(struct capture *capture, struct thread *const *threads, size_t count);
