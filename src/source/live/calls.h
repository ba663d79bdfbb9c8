/* What a ptrace stop does to a system call that is under way. */
#pragma once

#include "source/live/process.h"

enum stop_effect {
    STOP_IS_HARMLESS,   /* the kernel resumes the call, and its timeout */
    STOP_IS_HIDEABLE,   /* it fails with EINTR, but has no timeout and can simply be made again */
    STOP_RESETS_TIMER,  /* the same, but its timeout would start again */
    STOP_CUTS_IT_SHORT, /* it may return with part of its work done, and nothing can undo that */
    STOP_IS_DOUBTFUL,
};

enum stop_effect calls_stop_effect(const struct process *process, const struct system_call *call);
/* Whether that is STOP_CUTS_IT_SHORT, which for most calls is told with no look at their descriptor. */
bool calls_stop_cuts_short(const struct process *process, const struct system_call *call);

/* Whether the call's first argument is a descriptor of something with a path. */
bool calls_may_be_on_file(const struct process *process, const struct system_call *call);

/* Whether it has /dev/zero or the like open. A stop cuts a long read of one short, though that never blocks.
 */
bool calls_has_endless_device(const struct process *process);

/* Whether EINTR from this call means that it has done nothing, so that it may be made again. */
bool calls_may_be_repeated(const struct arch *arch, const struct system_call *call);
