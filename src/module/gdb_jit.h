/* Object files that a runtime has made in memory and announced through GDB's JIT interface. */
#pragma once

#include "module/image.h"

struct gdb_jit_object {
    uint64_t start; /* of one piece of its code */
    uint64_t end;
    uint64_t file_addr;
    uint64_t file_size;
    struct image *image; /* once it has been asked for */
};

/* A zeroed one is empty. */
struct gdb_jit {
    VECTOR(uint64_t) descriptors;
    uint64_t stamp;                        /* of the descriptors, when the objects were listed */
    VECTOR(struct gdb_jit_object) objects; /* by address */
};

/* Adds the module's list, if it has one. */
void gdb_jit_add_module(struct gdb_jit *jit, const struct module *module);

/* The object whose code holds addr, with its image; or NULL. It holds until the next call. */
const struct gdb_jit_object *gdb_jit_find(struct gdb_jit *jit, struct image_cache *cache,
                                          struct snapshot *snapshot, uint64_t addr);

void gdb_jit_free(struct gdb_jit *jit);
