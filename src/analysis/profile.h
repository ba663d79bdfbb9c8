/* Stacks counted over many snapshots. */
#pragma once

#include "analysis/report.h"

struct profile;

/* A profile of one sample, for writing a one-shot report in a profile's format. The report must outlive
 * it. */
struct snapstack_error *profile_from_report(const struct report *report, struct profile **ret);
void profile_free(struct profile *profile);
DEFINE_CLEANUP(struct profile *, profile_free)
