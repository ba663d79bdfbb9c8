/* The table of options, from which parsing and --help both come. */
#pragma once

#include <stddef.h>

#include "cli/cli.h"

struct option_spec {
    const char *heading; /* of the part of --help that starts here, or NULL */
    char letter;         /* or 0 */
    const char *name;    /* or NULL */
    const char *value;   /* what its argument is called, or NULL if it takes none */
    const char *help;
    /* Reads the argument into the request's field at offset, and says whether it is valid. */
    bool (*apply)(struct request *request, void *field, const char *argument);
    size_t offset;
};

#define OPTION_LIMIT 64

extern const struct option_spec option_specs[];
extern const size_t option_count;

bool option_add_pid(struct request *request, void *field, const char *argument);
