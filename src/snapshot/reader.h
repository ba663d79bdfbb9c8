/* The one way back from a snapshot to its source. Each source embeds a struct reader. Operations that a
 * source cannot offer are NULL. */
#pragma once

#include "snapshot/mapping.h"
#include "snapshot/thread.h"

enum stack_read {
    STACK_READ_OK,
    STACK_READ_RETAKEN, /* the thread was taken again, with new registers: start the walk anew */
    STACK_READ_FAILED,
};

struct reader;

struct reader_ops {
    /* Returns how many bytes could be read from addr on. Memory that is absent is never given as zeros. */
    size_t (*read_memory)(struct reader *reader, uint64_t addr, void *buffer, size_t size);

    /* A walk needs bytes that no region of the thread holds. Adds a region with them, from the same instant
     * as the rest; or takes the thread again, with them; or sets *why. A source retakes a thread only a
     * bounded number of times. */
    enum stack_read (*read_stack)(struct reader *reader, struct thread *thread, uint64_t addr, size_t size,
                                  enum stack_end *why);

    /* Takes the thread again with all its registers, if that does it no harm. False leaves it as it was. */
    bool (*take_registers)(struct reader *reader, struct thread *thread);

    /* Whether the thread provably has not run since it was taken. NULL where all is from one instant. */
    bool (*is_unmoved)(struct reader *reader, const struct thread *thread);

    /* The id of the thread that now has this id in the target's own namespace, even if the snapshot lacks it;
     * 0 if none is alive. */
    pid_t (*find_thread)(struct reader *reader, pid_t inner_tid);

    /* A descriptor of the very file behind a mapping, which is a regular one; or -1. */
    int (*open_mapping)(struct reader *reader, const struct mapping *mapping);

    /* A descriptor of the regular file at a path as the target or its mappings name it; or -1. It may be
     * another file than was mapped. */
    int (*open_path)(struct reader *reader, const char *path);

    /* What is behind one of the target's descriptors, in words and in the snapshot's arena; or NULL. */
    const char *(*describe_fd)(struct reader *reader, const struct thread *thread, int fd);

    /* Whether the page at addr is in RAM: 1, 0, or -1 if unknown. */
    int (*is_resident)(struct reader *reader, uint64_t addr);

    /* Called before the snapshot's threads are freed. */
    void (*free)(struct reader *reader);
};

struct reader {
    const struct reader_ops *ops;
};
