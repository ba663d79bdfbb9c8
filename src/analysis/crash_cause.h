/* The parts of the search for a crash's cause. */
#pragma once

#include "snapshot/snapshot.h"

struct symbol_scope;
struct unwinder;

/* A place where a signal hit a thread: its innermost frame, or one that a handler interrupted. */
struct crash_site {
    struct snapshot *snapshot;
    struct unwinder *unwinder;
    struct symbol_scope *symbols;
    struct thread *thread;
    size_t frame_index;
};

struct crash_verdict {
    struct crash crash; /* without its signature */
    const char *kind;   /* the cause in a word or two that are the same in every run */
    bool is_recursion;  /* so the innermost frames are a matter of chance */
};

/* Explains a fault of the instruction at the site. The verdict comes with the kernel's account in its
 * signal, or with has_info false and a number and address that are only hints: then the instruction itself
 * must prove the fault, and names the signal. False leaves the verdict as it was. */
bool crash_explain_fault(const struct crash_site *site, struct crash_verdict *verdict);

/* The same for a call of abort, or of what leads to it. */
bool crash_explain_abort(const struct crash_site *site, struct crash_verdict *verdict);

/* Fills in the type and text of the C++ exception that the frames up to last_index are handling. */
bool crash_find_exception(const struct crash_site *site, size_t last_index, const char **type,
                          const char **what);

const char *crash_signature(const struct crash_site *site, const struct crash_verdict *verdict);
