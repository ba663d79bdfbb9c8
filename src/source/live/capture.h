/* The state of a live source, shared by the files that take threads. */
#pragma once

#include "source/live/crowd.h"
#include "source/live/live.h"
#include "source/live/process.h"
#include "source/live/quiet.h"
#include "source/live/sampler.h"
#include "source/live/socket.h"
#include "source/live/stall.h"
#include "source/live/task.h"
#include "source/live/ticker.h"

/* How many stretches of memory, away from its stack pointer, a thread's walks can ask to have with it. */
#define MOST_WISHES 8

struct wish {
    uint64_t start;
    uint64_t size;
};

/* A thread's source_data. */
struct thread_capture {
    struct task task;
    bool is_new;    /* it has not been looked at */
    bool is_lively; /* it has moved while all were to be taken at one instant */
    bool runs_no_user_code;
    bool has_never_run;
    bool is_pending; /* it was found running, and has yet to be taken */
    bool is_parked;  /* it was blocked when taken, and is still there for as long as runs stays the same */
    uint64_t runs;
    uint64_t moved_ns; /* when a refresh last found that it had run; 0 if none has */
    bool is_quiet;
    int errnum; /* of a failure to read it that was not its exit */

    uint8_t *first_window; /* room for its first copy, if it is one of a crowd; from malloc */
    size_t first_window_bytes;

    /* What walks have lacked. Later copies hold it from the start. */
    uint64_t window_bytes;
    struct wish wishes[MOST_WISHES];
    size_t wish_count;
    bool outgrows_samples;
    uint64_t wished_ns; /* when a walk last lacked something */
    int retakes;        /* since the last capture */

    bool is_fragile;      /* it has been seen in a call that a stop would harm beyond repair */
    bool is_vetted;       /* it has been watched for such calls */
    bool is_kernel_bound; /* a good part of its CPU time is spent in the kernel */

    uint64_t unticked_cpu_time_ns; /* from which it earns a ticker; 0 until it has been looked at for one */
};

struct capture {
    struct reader reader;
    struct snapshot *snapshot;
    struct live_options options;
    struct process process;
    uint64_t deadline_ns;
    int fd_limit; /* descriptors from here up are left to the rest of the program */
    struct socket_finder sockets;
    struct crowd crowd;
    bool is_in_batches; /* live_take_batch has more to do */
    uint64_t batch_ended_ns;
    uint64_t retaking_ns;        /* spent since then on threads, for their walks */
    uint64_t layout_cpu_time_ns; /* the process's, just before its mappings were first read */
    struct quiet_watch quiet;
    struct stall_record stalls;
    struct sampler_pool samplers;
    struct tickers tickers;
    struct tracer *idle_tracers;
    size_t last_running_count;
};

static inline struct capture *capture_from(struct reader *reader)
{
    return (struct capture *)reader;
}

static inline struct thread_capture *capture_of(const struct thread *thread)
{
    return thread->source_data;
}

/* Closes the thread's files, unless they will be needed again soon and there is room for them. */
static inline void capture_put_away(const struct capture *capture, const struct thread *thread)
{
    struct thread_capture *own = capture_of(thread);
    /* The last of the room is for threads that move. */
    const int limit = capture->fd_limit - (own->moved_ns ? 0 : capture->fd_limit / 8);
    task_close(&own->task, capture->options.repeated ? limit : 0);
}
