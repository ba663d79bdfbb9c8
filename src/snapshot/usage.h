/* How much memory the target uses, and may use. Plain numbers, so that a saved file can keep them. */
#pragma once

#include <stdint.h>

/* What smaps says of one mapping. */
struct mapping_usage {
    uint64_t rss_bytes;
    uint64_t pss_bytes;
    uint64_t dirty_bytes;
    uint64_t swap_bytes;
    uint64_t anonymous_bytes;
    uint64_t hugetlb_bytes; /* which RSS leaves out */
    uint64_t flags;
};

/* Of the whole process. Each is UNKNOWN_AMOUNT where the source does not tell, or there is no limit. */
struct process_usage {
    uint64_t size_bytes;
    uint64_t rss_bytes;
    uint64_t coredump_filter;
    uint64_t address_space_limit_bytes;
    uint64_t cgroup_limit_bytes;
    uint64_t cgroup_used_bytes;
};
