/* What is behind a process's descriptors, in words. */
#pragma once

#include "base/arena.h"

/* What one process's descriptors have in common. It starts as NULL. */
struct descriptor_cache;

/* A path, "pipe:[1234]", "TCP socket 10.0.0.1:4711 to 10.0.0.2:80" and so on, in the arena; or NULL. proc_fd
 * is the process's folder in /proc. */
const char *descriptor_describe(struct descriptor_cache **cache, int proc_fd, struct arena *arena, int fd);
void descriptor_cache_free(struct descriptor_cache *cache);
