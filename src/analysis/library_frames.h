/* Telling the frames of the C and C++ libraries from a program's own, and which call of theirs a thread is
 * in. */
#pragma once

#include "snapshot/stack.h"

/* A function's name without the marks of glibc's internal aliases: "__GI___poll" gives "poll". "" for NULL.
 */
const char *library_plain_name(const char *function);

/* Whether the location is in a shared glibc or musl. */
bool library_is_libc(const struct location *location);

/* The first frame from start on, among the next count, whose plain name is one of names, which ends with
 * NULL. A name that ends in '*' is a prefix. SIZE_MAX if there is none. */
size_t library_find_frame(const struct stack *stack, size_t start, size_t count, const char *const *names);

/* Whether a plain name is one of names, as above. */
bool library_name_is_among(const char *plain_name, const char *const *names);

/* The first frame from start on that is the program's own, as far as can be told; start if there is none. */
size_t library_skip_frames(const struct stack *stack, size_t start);

/* The innermost of a location's calls that is the program's own; or else the function whose frame it is. */
const struct source_call *library_own_call(const struct location *location);

#define NAMES(...) ((const char *const[]){__VA_ARGS__, NULL})
