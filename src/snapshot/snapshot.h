/* A process as plain data, whatever its source. A source fills in the threads and mappings; unwind, symbol
 * and analysis add stacks, locations and findings. */
#pragma once

#include "base/error.h"
#include "base/table.h"
#include "snapshot/reader.h"
#include "snapshot/usage.h"

/* Limits on any input, far above real use. */
#define SNAPSHOT_MAX_THREADS 1000000
#define SNAPSHOT_MAX_MAPPINGS 4000000

enum snapshot_origin {
    SNAPSHOT_LIVE,
    SNAPSHOT_CORE,
    SNAPSHOT_SAVED, /* arrives with its stacks, locations and findings */
};

struct snapshot {
    struct arena arena; /* strings and small things that end with the snapshot */
    struct reader *reader;
    enum snapshot_origin origin;
    const struct arch *arch;
    uint64_t page_bytes;
    uint64_t pointer_auth_mask; /* bits to clear in return addresses; 0 if unknown */

    pid_t pid;
    pid_t inner_pid; /* in the target's own PID namespace */
    uid_t uid;
    const char *name;       /* never NULL, like command */
    const char *command;    /* the arguments, joined by spaces */
    const char *executable; /* its path; NULL if unknown, like host */
    const char *host;
    const char *input_path; /* of the core or saved file; NULL if live */
    uint64_t time_ns;       /* of the capture, since the epoch; 0 if unknown, like start_time_ns */
    uint64_t start_time_ns;
    struct cursor auxv;
    struct process_usage usage;
    struct fatal_signal signal;
    struct crash crash;

    thread_vector threads; /* owned; the main thread first, then by id */
    mapping_vector mappings;
    VECTOR(struct module_span) modules; /* those identified so far */
    /* Rises when an address may have come to hold other code. Caches keyed by address watch it. */
    uint64_t layout_version;

    VECTOR(const char *) notes; /* what the user should know, a sentence each */
    bool is_partial;            /* something is missing besides frames, as from a truncated core */

    struct table mapping_names; /* of a live source, which lists them again and again */
    struct table pages;         /* what snapshot_read has seen */
};

/* NULL when memory runs out. */
struct snapshot *snapshot_new(enum snapshot_origin origin);
void snapshot_free(struct snapshot *snapshot);
DEFINE_CLEANUP(struct snapshot *, snapshot_free)

/* Adds a new thread at the end. NULL when memory runs out. */
struct thread *snapshot_add_thread(struct snapshot *snapshot, pid_t tid);
/* Establishes the order of threads, which snapshot_find_thread needs. */
void snapshot_sort_threads(struct snapshot *snapshot);
struct thread *snapshot_find_thread(const struct snapshot *snapshot, pid_t tid);

static inline size_t snapshot_mapping_index(const struct snapshot *snapshot, uint64_t addr)
{
    return mapping_index(&snapshot->mappings, addr);
}

static inline const struct mapping *snapshot_find_mapping(const struct snapshot *snapshot, uint64_t addr)
{
    return mapping_find(&snapshot->mappings, addr);
}

/* Whether the mapping is one stack and nothing else. Other stacks lie in a heap, among other data. */
bool snapshot_is_only_a_stack(const struct snapshot *snapshot, const struct mapping *mapping);

/* The value of an AT_ entry, or 0. */
uint64_t snapshot_auxv(const struct snapshot *snapshot, uint64_t type);

/* Adds a note, unless the same one is there. */
__attribute__((format(printf, 2, 3))) void snapshot_note(struct snapshot *snapshot, const char *format, ...);
void snapshot_drop_note(struct snapshot *snapshot, const char *text);

/* Reads memory other than stacks through a cache of pages, and returns how many bytes were there. For large
 * or changing data use snapshot_read_fresh. */
size_t snapshot_read(struct snapshot *snapshot, uint64_t addr, void *buffer, size_t size);
size_t snapshot_read_fresh(struct snapshot *snapshot, uint64_t addr, void *buffer, size_t size);
/* A little-endian number of 1 to 8 bytes, through the cache. */
bool snapshot_read_number(struct snapshot *snapshot, uint64_t addr, size_t size, uint64_t *ret);
/* A NUL-ended string of fewer than limit bytes, in the snapshot's arena; or NULL. */
const char *snapshot_read_string(struct snapshot *snapshot, uint64_t addr, size_t limit);
/* Empties the cache. */
void snapshot_forget_memory(struct snapshot *snapshot);
