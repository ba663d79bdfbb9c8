/* Errors are values, and NULL is success. */
#pragma once

#include "base/cleanup.h"
#include "snapstack.h"

struct snapstack_error {
    enum snapstack_error_code code; /* for programs */
    const char *message;            /* for people: the object, the cause and what to do */
};

/* The message is escaped, so it may quote a target's text. These never return NULL. */
__attribute__((format(printf, 2, 3), returns_nonnull)) struct snapstack_error *
error_new(enum snapstack_error_code code, const char *format, ...);
/* Appends ": " and the text for errnum, and takes the code from it. */
__attribute__((format(printf, 2, 3), returns_nonnull)) struct snapstack_error *
error_errno(int errnum, const char *format, ...);
__attribute__((returns_nonnull)) struct snapstack_error *error_no_memory(void);

DEFINE_CLEANUP(struct snapstack_error *, snapstack_error_free)

/* Returns from the calling function if the call gives an error. */
#define TRY(call)                                                                                            \
    do {                                                                                                     \
        struct snapstack_error *const try_error_ = (call);                                                   \
        if (try_error_)                                                                                      \
            return try_error_;                                                                               \
    } while (0)
