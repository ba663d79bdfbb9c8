/* What the JSON forms of --memory and --address share. */
#pragma once

#include "analysis/memory.h"
#include "output/json.h"

/* Its range, permissions, kind, name and thread. */
json_object *json_memory_part(const struct memory_part *part);
