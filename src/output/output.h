/* The formats of a report. Each is one file and one row in output.c. */
#pragma once

#include <stdio.h>

#include "analysis/report.h"

/* Where a format writes. Write errors are left in the stream, for the caller to find. */
struct sink {
    FILE *out;
    struct snapstack_write_options options;
    uint64_t max_frames; /* as the report was read */
    bool one_thread;
    bool has_cut_stacks;  /* the format ran into max_frames where the walk had not */
    struct arena scratch; /* freed when the report has been written */
};

struct output_format {
    const char *name;
    const char *endings[3]; /* of file names that ask for it */
    struct snapstack_error *(*write_processes)(const struct report *report, struct sink *sink);
    struct snapstack_error *(*write_profile)(const struct profile *profile, struct sink *sink);
    bool shows_notes;
};

/* By name, or by the ending of a path. NULL if there is none. */
const struct output_format *output_find_format(const char *name_or_path);

struct snapstack_error *output_text(const struct report *report, struct sink *sink);
struct snapstack_error *output_json(const struct report *report, struct sink *sink);
struct snapstack_error *output_eu_stack(const struct report *report, struct sink *sink);
struct snapstack_error *output_gdb(const struct report *report, struct sink *sink);

struct snapstack_error *output_text_profile(const struct profile *profile, struct sink *sink);
struct snapstack_error *output_json_profile(const struct profile *profile, struct sink *sink);
struct snapstack_error *output_folded(const struct profile *profile, struct sink *sink);
struct snapstack_error *output_pprof(const struct profile *profile, struct sink *sink);
struct snapstack_error *output_html(const struct profile *profile, struct sink *sink);
