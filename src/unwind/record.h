/* A frame record, the saved frame pointer and return address, names the caller. But the caller's stack
 * pointer is not always just above it. */
#pragma once

#include "unwind/step.h"

/* Corrects the stack pointer of a caller that was found through a frame record. */
void record_settle_sp(struct walk *walk, const struct position *frame, struct position *caller);

/* A function that realigns the stack may build its record on a copy of the return address. Among the
 * registers that it then pushes is the caller's stack pointer, with the original just below it. */
void record_undo_realignment(struct walk *walk, const struct position *frame, struct position *caller);

/* An interpreter makes room for its locals in its caller's frame, and notes below its frame record where
 * that frame used to end. */
void record_undo_extension(struct walk *walk, uint64_t fp, struct position *caller);
