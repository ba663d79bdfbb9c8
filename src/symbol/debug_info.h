/* Lines and inlined calls from libdw, for a batch of addresses at a time. Of the DWARF, only the units that
 * hold those addresses are read. */
#pragma once

#include "module/image.h"

/* One address of the file, and what is found for it. */
struct debug_query {
    uint64_t addr;
    bool wants_name; /* of the function itself, besides those inlined in it */
    void *context;   /* the caller's */

    /* Innermost first, with raw names only.  */
    struct source_call *calls;
    size_t call_count;

    /* On the way there. */
    bool has_unit;

    uint64_t unit_offset;

    const struct debug_scope *scope;
};

/* A section, and how much of it a batch will use. */
struct debug_need {
    struct section *section;
    uint64_t size;
};
typedef VECTOR(struct debug_need) debug_need_vector;

struct debug_info;

/* The image must have DWARF. Answers are put in the arena, or live as long as the result. NULL when memory
 * runs out. */
struct debug_info *debug_info_open(struct image *image, struct arena *arena);
void debug_info_free(struct debug_info *info);

/* The first step for a batch, which it reorders. Adds to needs what is worth inflating before the second. */
void debug_info_plan(struct debug_info *info, struct debug_query *queries, size_t count,
                     debug_need_vector *needs);
void debug_info_answer(struct debug_info *info, struct debug_query *queries, size_t count);
