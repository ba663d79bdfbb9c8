/* The list of a live snapshot's threads, and one capture of them all. */
#pragma once

#include "source/live/capture.h"

struct snapstack_error *threads_add(struct capture *capture, pid_t tid);
/* Adds those that the process has and the snapshot lacks. */
struct snapstack_error *threads_add_new(struct capture *capture);

/* Reads their names and states, and tells whether any is in uninterruptible sleep. */
bool threads_survey(struct capture *capture);
/* Then takes them. */
struct snapstack_error *threads_take_surveyed(struct capture *capture);
/* Looks at one, and leaves it pending if it is running. This touches only the thread. */
void threads_take_if_blocked(const struct capture *capture, struct thread *thread);
/* Does so with each that has started since they were listed. */
struct snapstack_error *threads_take_newcomers(struct capture *capture);
/* Takes those that are pending, and frees those that have exited. */
struct snapstack_error *threads_take_pending(struct capture *capture);
/* Takes those that are new or have run, and frees those that have exited. */
struct snapstack_error *threads_take_again(struct capture *capture);

/* Whether its stack is newer than the snapshot's mappings. */
bool threads_has_unknown_stack(const struct snapshot *snapshot, const struct thread *thread);

/* The reader's find_thread. */
pid_t threads_find(const struct capture *capture, pid_t inner_tid);

/* Releases the thread's source_data. */
void threads_release(struct capture *capture, struct thread *thread);
