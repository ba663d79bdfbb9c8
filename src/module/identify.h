/* From a mapping to the image of the file that was mapped, and of no other build. */
#pragma once

#include "module/image.h"
#include "module/placement.h"

/* NULL if what was mapped is not ELF, or memory runs out. */
struct image *identify_image(struct image_cache *cache, struct snapshot *snapshot,
                             const struct mapped_file *mapped);
