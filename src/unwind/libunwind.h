/* The second engine: libunwind-coredump, for cores of the host's architecture. */
#pragma once

#include "snapshot/snapshot.h"

struct module_map;
struct libunwind;

/* core_fd is a core with the threads' registers; memory comes from the modules, which must
 * outlive *ret. */
struct snapstack_error *libunwind_open(int core_fd, struct module_map *modules, struct libunwind **ret);
void libunwind_free(struct libunwind *engine);
DEFINE_CLEANUP(struct libunwind *, libunwind_free)

/* Walks the thread that is the index-th of the core into an empty stack. It ends where libunwind would have
 * to guess. */
struct snapstack_error *libunwind_walk(struct libunwind *engine, size_t index, uint64_t max_frames,
                                       struct stack *stack);
