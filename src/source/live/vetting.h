/* Finding out whether a running thread makes calls that a stop would harm. */
#pragma once

#include "source/live/capture.h"

/* Watches each thread that is neither vetted nor fragile until it is one of them, or gone, or time is up. */
struct snapstack_error *vetting_watch(const struct capture *capture, struct thread *const *threads,
                                      size_t count);
