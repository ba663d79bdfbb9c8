/* Lines and inlined calls from DWARF 2 to 5, for a batch of addresses at a time.
 *
 * libdw is not used for this. It takes sections only whole, so it would have us map files that can shrink, or
 * read hundreds of megabytes to use a few pages; it inflates all of libc's sections, which alone takes longer
 * than our whole run; and it opens dwz and .dwo files by itself, outside the target's root, hanging on a
 * FIFO. A batch needs no index: each table that matters is passed over once. */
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
    bool has_line;
    uint64_t unit_offset;
    uint64_t file_index;
    uint32_t line;
    uint32_t column;
    const struct debug_scope *scope;
};

/* A section, and how much of it a batch will use. */
struct debug_need {
    struct section *section;
    uint64_t size;
};
typedef VECTOR(struct debug_need) debug_need_vector;

struct debug_info;

/* NULL if the image has no DWARF. Answers are put in the arena, or point into the image. */
struct debug_info *debug_info_open(struct image *image, struct arena *arena);
void debug_info_free(struct debug_info *info);

/* The first step for a batch, which it reorders. Adds to needs what is worth inflating before the second. */
void debug_info_plan(struct debug_info *info, struct debug_query *queries, size_t count,
                     debug_need_vector *needs);
void debug_info_answer(struct debug_info *info, struct debug_query *queries, size_t count);
