/* Memory for large tables. Taking fresh pages a fault at a time costs more than filling them does. */
#pragma once

#include <stddef.h>

/* Like malloc. The caller will soon write all of the first used_bytes. */
void *bulk_alloc(size_t size, size_t used_bytes);
