/* What each thread waits for, from its system call. */
#pragma once

#include "snapshot/snapshot.h"

struct symbol_scope;
struct unwinder;

/* Fills in each thread's wait, but for is_confirmed; and its system call, where the source could not. */
void wait_examine(struct snapshot *snapshot, struct unwinder *unwinder, struct symbol_scope *symbols);

/* Whether examining the thread will look at the copy of its stack. */
bool wait_reads_stack(const struct arch *arch, const struct thread *thread);
