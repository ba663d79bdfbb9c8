/* Memory for large tables. Taking fresh pages a fault at a time costs more than filling them does. */
#pragma once

#include <stddef.h>

/* Says that size bytes are about to be written. */
void bulk_expect(void *bytes, size_t size);

/* Like malloc, for a block that is about to be written. */
void *bulk_alloc(size_t size);
