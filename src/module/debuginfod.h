/* Fetches files by build ID from the servers in DEBUGINFOD_URLS, if the user asked for that. */
#pragma once

#include "module/image.h"

enum debuginfod_kind {
    DEBUGINFOD_EXECUTABLE,
    DEBUGINFOD_DEBUG_FILE,
};

/* A descriptor, and in *path the copy in the client's cache; or -1. Failures are told as the image's notes.
 */
int debuginfod_fetch(struct image *image, enum debuginfod_kind kind, const char *build_id, const char **path);

void debuginfod_close(struct debuginfod *debuginfod);
