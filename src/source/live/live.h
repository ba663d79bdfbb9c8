/* A running process as a source, through /proc, process_vm_readv and ptrace. */
#pragma once

#include "base/crew.h"
#include "snapshot/snapshot.h"

struct live_options {
    struct crew *crew;
    enum snapstack_stop stop;
    uint64_t stack_bytes;
    uint64_t timeout_ns; /* for one capture, with what its walks ask for later */
    bool one_thread;
    bool kernel_frames;
    bool with_usage;   /* read smaps and the limits */
    bool in_batches;   /* leave the threads, if they are many, to live_take_batch */
    bool repeated;     /* live_refresh will be called many times: keep files open */
    bool running_only; /* in live_refresh, take only threads that are on a CPU or waiting for one */
};

/* Takes every thread of the process that pid, a process's or a thread's id, names. No thread is held when
 * this or any reader operation returns. The caller releases *ret with snapshot_free(). */
struct snapstack_error *live_open(pid_t pid, const struct live_options *options, struct snapshot **ret);

/* Where threads are many, copies of all their stacks would cost more in fresh memory than walking them does.
 * So they can be taken, walked and let go of a batch at a time. */
bool live_has_batch(const struct snapshot *snapshot);
/* Takes the next batch, and lists those of its threads that were blocked. Until the last one, which takes all
 * that were running or are new and lists none, no others may be looked at. */
struct snapstack_error *live_take_batch(struct snapshot *snapshot, thread_vector *ret);

/* A library can come or go between the reading of the mappings and the taking of a thread. This cuts each
 * walked stack before its first frame in code that has changed since. With may_retake, it then brings the
 * mappings up to date, and those threads and any other that may need them, whose has_moved it sets. */
struct snapstack_error *live_recheck_layout(struct snapshot *snapshot, bool may_retake);

enum live_status {
    LIVE_SAME_PROGRAM,
    LIVE_EXECUTED, /* it runs another program now: open it again */
    LIVE_EXITED,
};

/* Whether all that was read so far, by the reader too, came from the program that was opened. */
enum live_status live_check(struct snapshot *snapshot);

/* Brings the snapshot up to now. Threads that have gone are freed and new ones added. One that has not run
 * costs one small read at most and keeps its stack; the others are taken again, with has_moved set. The
 * mappings are read again if a stack lies outside them. */
struct snapstack_error *live_refresh(struct snapshot *snapshot, enum live_status *status);

/* With running_only, lets live_refresh give a thread as it was on a CPU at some time since the refresh
 * before, about once for each period of its CPU time. In between, a running thread has neither registers nor
 * a why_not_taken. A period of 0 ends this. Call it before each refresh. */
void live_sample_by_cpu_time(struct snapshot *snapshot, uint64_t period_ns);

/* Over a process's life, with its threads that have ended. All 0 once it has been reaped. */
struct live_totals {
    uint64_t cpu_time_ns;
    uint64_t reaped_cpu_time_ns; /* of the children that it has waited for */
    uint64_t page_faults;
};
struct live_totals live_read_totals(pid_t pid);

/* Reads the mappings again, and raises layout_version if those of code have changed. */
struct snapstack_error *live_refresh_mappings(struct snapshot *snapshot);
