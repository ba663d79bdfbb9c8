/* The last resort: searching the stack for the return address. */
#pragma once

#include "unwind/step.h"

/* If the frame's site has a rule that lacks only its CFA, the caller's registers come from that. */
bool scan_for_caller(struct walk *walk, const struct position *frame, struct position *caller);

/* Takes only a return address whose call leads to the frame with just that depth of stack. The site's rule is
 * not used. */
bool scan_for_confirmed_caller(struct walk *walk, const struct position *frame, struct position *caller);

/* Whether a word of the frame below limit could be its return address. */
bool scan_finds_nearer(struct walk *walk, const struct position *frame, uint64_t limit);

/* The site that the word at addr would be as a return address, or NULL. False if it cannot be read. */
bool scan_read_site(struct walk *walk, uint64_t addr, struct site **ret);
