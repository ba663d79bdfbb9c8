/* /proc/PID/maps. */
#pragma once

#include "snapshot/snapshot.h"

/* Parses one line of maps, or a heading line of smaps, without its newline. The name goes in the arena. */
bool maps_parse_line(struct cursor line, struct arena *arena, struct mapping *ret);
