/* All that a report says, for the output formats to write. */
#pragma once

#include "analysis/diagnosis.h"
#include "snapshot/snapshot.h"

struct process_report {
    struct snapshot *snapshot;
    struct diagnosis diagnosis;
    struct memory_report *memory; /* NULL unless asked for, like address */
    struct address_report *address;
};

struct report {
    VECTOR(struct process_report *) processes;
    struct profile *profile; /* if set, this is the report, and there are no processes */
};
