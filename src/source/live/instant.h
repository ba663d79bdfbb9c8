/* --stop all: every thread from one instant. */
#pragma once

#include "source/live/capture.h"

/* Takes again what it must of threads that have each just been taken, until all are from one instant. Notes
 * it if they cannot be. */
struct snapstack_error *instant_take(struct capture *capture);
