/* Room for the stacks of many threads at once. One page fault for each page of them would cost as much as the
 * copying. */
#pragma once

#include <stdatomic.h>
#include <stddef.h>
#include <stdint.h>

/* A zeroed one has no room. */
struct slab {
    uint8_t *bytes;
    size_t size;
    atomic_size_t used;
};

/* Only what is taken comes to use memory. A failure leaves it without room. */
void slab_reserve(struct slab *slab, size_t size);
/* NULL when there is no room. Several threads may call this at once. */
uint8_t *slab_take(struct slab *slab, size_t size);
void slab_free(struct slab *slab);
