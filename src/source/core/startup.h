/* What the kernel left at the top of the main stack when the program started. Strings go in the snapshot's
 * arena, and are NULL if the core lacks them. */
#pragma once

#include "snapshot/snapshot.h"

/* The arguments in full, of which the core's note holds only the start. */
const char *startup_command(struct snapshot *snapshot);

/* The folder that it was started in, if PWD tells. */
const char *startup_folder(struct snapshot *snapshot);

/* The program's path: for a script, that of its interpreter. */
const char *startup_program(struct snapshot *snapshot);
