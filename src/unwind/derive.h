/* Of a blocked thread the kernel tells only the stack pointer and the program counter. This works out the
 * register that a frame's rule needs besides, so that the thread need not be stopped. */
#pragma once

#include "unwind/step.h"

/* Adds the register to the frame, and takes the step. */
bool derive_and_step(struct walk *walk, struct position *frame, struct position *caller);
