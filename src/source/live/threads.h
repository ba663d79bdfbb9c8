/* The list of a live snapshot's threads, and one capture of them all. */
#pragma once

#include "source/live/capture.h"

struct snapstack_error *threads_add(struct capture *capture, pid_t tid);
/* Adds those that the process has and the snapshot lacks. */
struct snapstack_error *threads_add_new(struct capture *capture);

/* Tells whether any may be in uninterruptible sleep. A few are asked; many are not, as that takes longer than
 * to assume so. */
bool threads_survey(struct capture *capture);
/* Then takes them. */
struct snapstack_error *threads_take_first(struct capture *capture);
/* Takes those that are new or have run, and frees those that have exited. */
struct snapstack_error *threads_take_again(struct capture *capture);

/* The reader's find_thread. */
pid_t threads_find(const struct capture *capture, pid_t inner_tid);

/* Releases the thread's source_data. */
void threads_release(struct capture *capture, struct thread *thread);
