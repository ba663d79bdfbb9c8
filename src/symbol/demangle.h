/* From a linker's name for a function or variable to the programmer's. */
#pragma once

#include "base/arena.h"

/* Demangles C++ and Rust, and drops the endings that compilers give to copies of a function (".cold"). The
 * result is in the arena, or is name itself if there is nothing to do or it cannot be done. */
const char *demangle_name(struct arena *arena, const char *name);
