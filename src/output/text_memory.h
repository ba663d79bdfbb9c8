/* What the text forms of --memory and --address share. */
#pragma once

#include "analysis/memory.h"
#include "output/text.h"

/* Its kind, and its name or thread: "thread stack of 1234 "worker"". Safe to print. */
const char *text_part_description(struct sink *sink, const struct memory_part *part);
