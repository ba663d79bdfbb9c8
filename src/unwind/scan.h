/* The last resort: searching the stack for the return address. */
#pragma once

#include "unwind/step.h"

/* If the frame's site has a rule that lacks only its CFA, the caller's registers come from that. */
bool scan_for_caller(struct walk *walk, const struct position *frame, struct position *caller);

/* For a site whose rule is wrong. A return address is confirmed if its call leads to the frame with just that
 * depth of stack. */
bool scan_despite_rule(struct walk *walk, const struct position *frame, bool needs_confirmation,
                       struct position *caller);

/* Whether a word of the frame below limit could be its return address. */
bool scan_finds_nearer(struct walk *walk, const struct position *frame, uint64_t limit);

/* The site that the word at addr would be as a return address, or NULL. False if it cannot be read. */
bool scan_read_site(struct walk *walk, uint64_t addr, struct site **ret);
