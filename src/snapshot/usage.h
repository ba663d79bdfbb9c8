/* How much memory the target uses, and may use. Saved files keep both structs as rows of 64-bit numbers, so
 * only append, and only such numbers. */
#pragma once

#include <stdint.h>

/* From VmFlags. Saved files hold these numbers. */
enum usage_flag {
    USAGE_SHARED = 1 << 0,    /* unlike MAPPING_SHARED, not set for a file that was opened read-only */
    USAGE_DONT_DUMP = 1 << 1, /* MADV_DONTDUMP */
    USAGE_HUGETLB = 1 << 2,
    USAGE_DEVICE = 1 << 3, /* memory-mapped I/O, where a read can act on the device */
    USAGE_DAX = 1 << 4,
    /* The start of an ELF or executable file, of which a core keeps one page. */
    USAGE_FILE_HEADER = 1 << 5,
    USAGE_PREFERS_HUGE = 1 << 6, /* transparent huge pages were asked for */
    USAGE_NO_RESERVE = 1 << 7,   /* MAP_NORESERVE */
    USAGE_DONT_FORK = 1 << 8,
    /* It has no pages now, but there are signs that it had, and so a core would hold it. */
    USAGE_ONCE_WRITTEN = 1 << 9,
};

/* What smaps says of one mapping. */
struct mapping_usage {
    uint64_t rss_bytes;
    uint64_t pss_bytes;
    uint64_t dirty_bytes;
    uint64_t swap_bytes;
    uint64_t anonymous_bytes;
    uint64_t hugetlb_bytes; /* which RSS leaves out */
    uint64_t flags;         /* of enum usage_flag */
};

/* Of the whole process. Each is UNKNOWN_AMOUNT where the source does not tell, or there is no limit. */
struct process_usage {
    uint64_t size_bytes;
    uint64_t rss_bytes;
    uint64_t coredump_filter;
    uint64_t address_space_limit_bytes;
    /* Of the tightest cgroup that holds the process; without any limit, of its own. */
    uint64_t cgroup_limit_bytes;
    uint64_t cgroup_used_bytes;
    uint64_t cgroup_cache_bytes; /* the part of that which is file cache, and can be dropped */
    uint64_t cgroup_high_bytes;  /* where version 2 starts to throttle */
    uint64_t cgroup_version;     /* 1 or 2 */
    uint64_t core_limit_bytes;
    uint64_t core_thread_bytes; /* the notes that a core has for each thread */
    uint64_t thread_count;      /* of the process, even if fewer were taken */
    uint64_t limits_are_known;  /* 1 if the two resource limits were read */
};
