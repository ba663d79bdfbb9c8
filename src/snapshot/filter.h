/* The kernel's rule for what goes into a core, as set by /proc/PID/coredump_filter. */
#pragma once

#include "snapshot/snapshot.h"

enum filter_bit {
    FILTER_PRIVATE_ANONYMOUS,
    FILTER_SHARED_ANONYMOUS,
    FILTER_PRIVATE_FILE,
    FILTER_SHARED_FILE,
    FILTER_ELF_HEADERS,
    FILTER_PRIVATE_HUGE,
    FILTER_SHARED_HUGE,
    FILTER_PRIVATE_DAX,
    FILTER_SHARED_DAX,
    FILTER_BIT_COUNT
};

#define FILTER_DEFAULT 0x33U
#define FILTER_ALL ((1U << FILTER_BIT_COUNT) - 1)

/* Reads a mask: hex as in /proc, or the names of systemd's CoredumpFilter=. */
struct snapstack_error *filter_parse(const char *text, uint32_t *ret);
const char *filter_bit_name(enum filter_bit bit);

/* How many bytes from the start of the mapping a core would hold under the mask. Without the mapping's usage
 * the answer is drawn from its dumped_bytes, and is no more than that. */
uint64_t filter_dump_bytes(struct snapshot *snapshot, const struct mapping *mapping, uint32_t mask);

/* Whether it is one of the kernel's own, such as [vdso]. */
bool filter_is_kernel_mapping(const struct mapping *mapping);
/* Whether it is memory that has a file only so that it can be shared. */
bool filter_is_shared_memory(const struct mapping *mapping);
