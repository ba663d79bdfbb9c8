/* Makes a target's text safe to show. */
#pragma once

#include "base/arena.h"

/* Valid UTF-8 with nothing that a terminal acts on: control characters, direction overrides and invalid
 * bytes become \n, \t or \xNN. Clean text is returned as it is, with no copy; "?" when memory runs out. */
const char *escape_text(struct arena *arena, const char *text);

/* The same, but characters below space stay, for a format such as JSON that has its own way to write them. */
const char *escape_keeping_c0(struct arena *arena, const char *text);

/* The columns that escaped text takes, at one a character. */
size_t escape_width(const char *escaped);
