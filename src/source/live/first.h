/* The first capture of a process, of few threads or of a crowd. */
#pragma once

#include "source/live/capture.h"

/* With the option in_batches, it leaves a crowd to live_take_batch. */
struct snapstack_error *first_take(struct capture *capture, pid_t pid);
