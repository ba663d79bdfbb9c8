/* Where a process's memory goes: mappings by kind, the size of a core, and growth. */
#pragma once

#include "snapshot/filter.h"

struct symbol_scope;

enum memory_kind {
    MEMORY_THREAD_STACK,
    MEMORY_OTHER_STACK,
    MEMORY_STACK_GUARD,
    MEMORY_HEAP,
    MEMORY_ARENA,
    MEMORY_UNTOUCHED,
    MEMORY_UNDUMPED, /* in a core, where untouched memory and memory that was filtered out look alike */
    MEMORY_ANONYMOUS,
    MEMORY_NAMED,
    MEMORY_GENERATED_CODE,
    MEMORY_CODE,
    MEMORY_DATA,
    MEMORY_FILE,
    MEMORY_DELETED_FILE,
    MEMORY_SHARED,
    MEMORY_HUGE_PAGES,
    MEMORY_DEVICE,
    MEMORY_KERNEL,
    MEMORY_KIND_COUNT
};

struct memory_kind_names {
    const char *key;        /* "thread-stack" */
    const char *one;        /* "thread stack" */
    const char *many;       /* "thread stacks" */
    const char *why_unused; /* a remark on why so little of it is resident; or NULL */
};

extern const struct memory_kind_names memory_kind_names[MEMORY_KIND_COUNT];

enum memory_measure {
    MEASURE_SIZE,
    /* These five come from smaps. */
    MEASURE_RSS,
    MEASURE_PSS,
    MEASURE_DIRTY,
    MEASURE_SWAP,
    MEASURE_HUGETLB,
    MEASURE_CORE,   /* what a core would hold; of a core, what it does */
    MEASURE_DUMPED, /* what the core or saved file holds */
    MEASURE_COUNT
};

struct memory_amounts {
    uint64_t bytes[MEASURE_COUNT];
};

/* A mapping, or a piece of one where the kernel has merged neighbours of different kinds. */
struct memory_part {
    uint64_t start;
    uint64_t end;
    const struct mapping *mapping;
    const char *name;            /* the mapping's, or that of the module that it belongs to */
    const struct thread *thread; /* the first whose stack or guard it is, or that runs on it; or NULL */
    uint32_t thread_count;
    enum memory_kind kind;
    struct memory_amounts amounts;
};

/* The parts of one kind, or those of them that have one name. */
struct memory_sum {
    enum memory_kind kind;
    const char *name; /* NULL for the whole kind */
    size_t count;
    struct memory_amounts amounts;
    const struct memory_sum *names; /* of a whole kind, largest first */
    size_t name_count;
};

struct core_forecast {
    uint32_t filter;
    bool filter_is_own;
    uint64_t file_bytes;
    uint64_t data_bytes;                  /* about how much of that is not holes */
    uint64_t bit_bytes[FILTER_BIT_COUNT]; /* what clearing a set bit would save, or setting a clear one add */
};

enum change_event { CHANGE_RESIZED, CHANGE_NEW, CHANGE_GONE };

/* Later less earlier. */
struct memory_change {
    enum memory_kind kind;
    enum change_event event;
    const char *name;
    uint64_t start; /* both 0 for a kind or a name */
    uint64_t end;
    pid_t tid; /* whose stack it is, or 0 */
    int64_t size_bytes;
    int64_t rss_bytes;
    int64_t swap_bytes;
};

struct memory_growth {
    const char *since_path;
    uint64_t elapsed_ns; /* or UNKNOWN_AMOUNT */
    bool has_rss;
    bool is_same_process; /* if not, mappings are matched by name */
    size_t threads_before;
    size_t threads_now;
    struct memory_change total;
    /* Only those that changed, greatest growth first. */
    const struct memory_change *kinds;
    size_t kind_count;
    const struct memory_change *mappings;
    size_t mapping_count;
};

/* Both reports live in the snapshot's arena. */
struct memory_report {
    bool is_known[MEASURE_COUNT];
    struct memory_sum total;
    struct memory_sum kinds[MEMORY_KIND_COUNT]; /* those in use, largest first */
    size_t kind_count;
    const struct memory_part *parts; /* by address */
    size_t part_count;
    const struct core_forecast *forecast; /* NULL without smaps */
    const struct memory_growth *growth;   /* NULL unless asked for */
    const char *sentences[8];
    size_t sentence_count;
};

enum stack_place {
    STACK_PLACE_NONE,
    STACK_PLACE_UNUSED, /* below the stack pointer */
    STACK_PLACE_FRAME,
    STACK_PLACE_ABOVE, /* beyond the last frame that was found */
};

struct address_report {
    uint64_t addr;
    const struct memory_part *part;  /* NULL if it is not mapped */
    const struct memory_part *below; /* the neighbours of an unmapped address; NULL where there is none */
    const struct memory_part *above;
    int is_resident; /* 1, 0, or -1 if unknown, like is_dumped */
    int is_dumped;

    const char *symbol; /* or NULL, like location and thread */
    uint64_t symbol_offset;
    const struct location *location;

    const struct thread *thread;
    enum stack_place place;
    const struct frame *frame;
    size_t frame_number; /* as reports count them, with inlined calls */
};

/* filter may be NULL for the process's own. earlier may be NULL, and need not outlive the call. */
struct snapstack_error *memory_explain(struct snapshot *snapshot, const uint32_t *filter,
                                       struct snapshot *earlier, struct memory_report **ret);

struct snapstack_error *memory_explain_address(struct snapshot *snapshot, struct symbol_scope *symbols,
                                               uint64_t addr, struct address_report **ret);

/* "rw-p", as in /proc. */
struct permissions {
    char text[5];
};
struct permissions memory_permissions(const struct mapping *mapping);
