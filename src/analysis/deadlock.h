/* Cycles among threads that wait for one another. */
#pragma once

#include "analysis/diagnosis.h"

/* Sets is_confirmed in each cycle of waits that provably held at one instant. The owners must have been read
 * after the threads were taken. */
struct snapstack_error *deadlock_confirm(struct snapshot *snapshot);

/* The confirmed cycles, each from its lowest thread id on, and the threads behind them. */
struct snapstack_error *deadlock_find_confirmed(struct snapshot *snapshot, struct diagnosis *ret);
