/* What a walk can ask for after a thread has been taken: the reader operations of the same names. */
#pragma once

#include "source/live/capture.h"

enum stack_read retake_read_stack(struct capture *capture, struct thread *thread, uint64_t addr, size_t size,
                                  enum stack_end *why);
bool retake_registers(struct capture *capture, struct thread *thread);

/* Whether the thread is now as it was taken, for which it may have to be taken again. */
bool retake_if_moved(struct capture *capture, struct thread *thread);
