/* Keeps a live snapshot's idea of its code true while the process loads, unloads and generates some.
 *
 * Reading all mappings for each sample would cost too much in a large process. So each sample checks only the
 * files that its frames are in, by their first bytes, which hold the build ID; and the mappings are read when
 * that shows a change, when a walk looks wrong, and otherwise as often as a small share of the time allows.
 */
#pragma once

#include "api/handle.h"

struct layout_watch {
    struct target *target;
    struct table files;     /* a fingerprint of each file that a frame was in */
    uint64_t look;          /* counts the samples */
    uint64_t version;       /* the snapshot's layout_version, before the sample was taken */
    uint64_t prepared_ns;   /* when that was */
    bool met_restless_file; /* whether one of its frames is in a file that has come and gone before */
    uint64_t read_ns;       /* when the mappings were last read */
    uint64_t cost_ns;       /* and how long that takes */
    uint64_t doubted_ns;    /* when they were last read because a walk looked wrong */
    uint64_t unloaded_ns;   /* when code that had been in a sample last went away, or 0 */
    uint64_t page_faults;   /* of the process before the sample was taken, if code had lately gone by then */
    double churn;           /* the recent share of samples in such code during which some went */
};

/* The target has just been opened. */
struct layout_watch layout_watch_start(struct target *target);
void layout_watch_free(struct layout_watch *watch);

/* Whether code has lately been unloaded. If so, only a sample from after layout_watch_prepare() can be named.
 */
bool layout_watch_is_restless(const struct layout_watch *watch);

/* Call this just before the threads are taken. */
void layout_watch_prepare(struct layout_watch *watch);

/* Walks the threads that have moved. *is_certain is false if code came or went about when they were
 * taken, so that their frames could be of either: take them again. */
struct snapstack_error *layout_watch_walk(struct layout_watch *watch, bool *is_certain);

/* Whether the last sample was in code that comes and goes, and took long enough for that to do both unseen.
 */
bool layout_watch_was_slow(const struct layout_watch *watch);
