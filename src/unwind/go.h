/* Frames of Go code, from its pclntab. */
#pragma once

#include "unwind/step.h"

/* Gives the site its rule. False if it is not in Go code. */
bool go_find_rule(struct unwinder *unwinder, struct site *site);

/* The step out of a function that may have moved to another stack. */
bool go_leave_switch(struct walk *walk, const struct position *frame, struct position *caller);
