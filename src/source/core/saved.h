/* The private notes of a saved snapshot, which hold the finished result. snapstack(5) specifies them, and
 * files must open in every later release: add tags, and never change or reuse one. */
#pragma once

#include "snapshot/snapshot.h"
#include "source/core/record.h"

#define SAVED_OWNER "SNAPSTACK"
/* gdb goes by the type alone for an owner that it does not know, so these are far from the kernel's. */
#define SAVED_NOTE_VERSION 0x534e0001
#define SAVED_NOTE_RESULT 0x534e0002
/* Rises only with a change that an earlier reader would get wrong. */
#define SAVED_VERSION 1

/* Limits on one file. */
#define SAVED_MAX_FRAMES 50000000
#define SAVED_MAX_CALLS 4096

/* The records of the result. One may refer to those before it, by number from 1 among their kind. */
enum saved_record {
    SAVED_PROCESS = 1,
    SAVED_NOTE,
    SAVED_MAPPING,
    SAVED_MODULE,
    SAVED_SPAN,
    SAVED_LOCATION,
    SAVED_SITE, /* all of a frame but its stack pointer */
    SAVED_THREAD,
    SAVED_RECORD_LIMIT
};

/* Tags that the tables lack, since they are not plain members. */
enum {
    SAVED_TAG_REFERENCE = 1, /* the module of a span or location; the location of a site */
    SAVED_TAG_INNER = 2,     /* each call of a location; the frames of a thread; the usage of a mapping */
};

extern const struct field saved_process_fields[], saved_mapping_fields[], saved_usage_fields[],
    saved_module_fields[], saved_span_fields[], saved_location_fields[], saved_call_fields[],
    saved_site_fields[], saved_thread_fields[];

/* Appends the records of a snapshot whose stacks have been walked and named. */
struct snapstack_error *saved_write(const struct snapshot *snapshot, struct packer *records);

/* Fills in a snapshot that has an architecture, and no threads or mappings. name is for messages. */
struct snapstack_error *saved_read(struct snapshot *snapshot, struct cursor records, const char *name);
