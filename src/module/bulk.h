/* Memory for large tables. Taking fresh pages a fault at a time costs more than filling them does. */
#pragma once

#include <stddef.h>

/* The alignment at which a block of this size can get huge pages, if it is worth them. */
size_t bulk_alignment(size_t size);

/* Says that size bytes are about to be written. */
void bulk_expect(void *bytes, size_t size);

/* Like malloc, for a block of which the first used_bytes are about to be written. */
void *bulk_alloc(size_t size, size_t used_bytes);
