/* From a frame to its caller, by the best method that works. */
#pragma once

#include "unwind/step.h"

/* May add registers to the frame that it has worked out. On failure walk->end says why. */
bool advance(struct walk *walk, struct position *frame, struct position *caller);

/* The step from a frame that has only just been called, as through a bad pointer. */
bool advance_from_entry(struct walk *walk, const struct position *frame, struct position *caller);

/* Whether nothing called this frame. */
bool advance_is_outermost(struct walk *walk, const struct position *frame);
