/* Stacks counted over many snapshots. */
#pragma once

#include "analysis/report.h"

enum profile_mode {
    PROFILE_SNAPSHOT, /* a one-shot report: each thread counts once */
    PROFILE_WALL,
    PROFILE_CPU,
};

/* One program that a process ran. Past a limit, those of one name are pooled, with pid 0. */
struct profile_process {
    size_t index;
    pid_t pid;
    const char *name;
    const char *command;
    const char *executable; /* "" if unknown */
};

/* One thread under one name. Past a limit, those of one name are pooled, with tid 0. */
struct profile_thread {
    size_t index;
    const struct profile_process *process;
    pid_t tid;
    const char *name;
};

/* A frame with all its callers. Stacks share their outer part, so deep recursion stays cheap. */
struct profile_frame {
    size_t index;                       /* higher than the caller's */
    const struct profile_frame *caller; /* NULL for a root, which stands for no code and has no location */
    const struct location *location;
    const char *why_incomplete; /* of the stacks through it; NULL if they are whole */
};

/* How often one thread was seen with one stack. */
struct profile_entry {
    const struct profile_thread *thread;
    const struct profile_frame *innermost;
    bool is_running;
    uint64_t samples;
};

struct profile {
    enum profile_mode mode;
    uint64_t time_ns; /* of the start, since the epoch; 0 if unknown */
    uint64_t duration_ns;
    uint64_t period_ns; /* the time that one sample stands for; 0 in a one-shot report */
    double rate_hz;     /* as asked for */
    uint64_t rounds;    /* how often the threads were looked at */
    uint64_t samples;   /* of all entries */
    uint64_t incomplete_samples;

    /* In the order of their indexes. */
    struct table processes;
    struct table threads;
    struct table frames;
    struct table entries;

    VECTOR(const char *) notes;
    struct table strings;
    struct table kernel_locations;
};

/* The functions that return a pointer give NULL when memory runs out. */
struct profile *profile_new(enum profile_mode mode);
void profile_free(struct profile *profile);
DEFINE_CLEANUP(struct profile *, profile_free)

/* A profile of one sample, for writing a one-shot report in a profile's format. The report must outlive
 * it. */
struct snapstack_error *profile_from_report(const struct report *report, struct profile **ret);

const struct profile_process *profile_add_process(struct profile *profile, const struct snapshot *snapshot);
const struct profile_thread *profile_add_thread(struct profile *profile,
                                                const struct profile_process *process,
                                                const struct thread *thread);

/* The innermost frame of a thread's pinned stack. The locations must outlive the profile. */
const struct profile_frame *profile_add_stack(struct profile *profile, const struct thread *thread);
/* A stack with no frame, for time that cannot be placed. */
const struct profile_frame *profile_add_unknown_stack(struct profile *profile, const char *why);

/* The entry stays valid, so that a thread that has not moved is counted again at no cost. */
struct profile_entry *profile_add_entry(struct profile *profile, const struct profile_thread *thread,
                                        const struct profile_frame *innermost, bool is_running);
void profile_count(struct profile *profile, struct profile_entry *entry, uint64_t samples);

/* Adds a note, unless the same one is there. */
__attribute__((format(printf, 2, 3))) void profile_note(struct profile *profile, const char *format, ...);

/* "snapshot", "wall" or "cpu". */
const char *profile_mode_name(const struct profile *profile);
/* Rounds a second. */
double profile_reached_hz(const struct profile *profile);
/* Of all samples. */
double profile_percent(const struct profile *profile, uint64_t samples);
