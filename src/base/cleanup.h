/* Scope-bound ownership, in place of goto ladders. */
#pragma once

#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

#define CLEANUP(function) __attribute__((cleanup(function)))

/* Defines functionp, for CLEANUP(functionp) on a variable of this pointer type. */
#define DEFINE_CLEANUP(type, function)                                                                       \
    static inline void function##p(type *variable) /* NOLINT(bugprone-macro-parentheses) */                  \
    {                                                                                                        \
        if (*variable)                                                                                       \
            function(*variable);                                                                             \
    }

/* Yields a variable's value and leaves it empty, so that its cleanup does nothing. */
#define TAKE_AND_SET(variable, empty)                                                                        \
    __extension__({                                                                                          \
        __auto_type taken_ = (variable);                                                                     \
        (variable) = (empty);                                                                                \
        taken_;                                                                                              \
    })
#define TAKE(pointer) TAKE_AND_SET(pointer, NULL)
#define TAKE_FD(fd) TAKE_AND_SET(fd, -1)

static inline void freep(void *variable)
{
    free(*(void **)variable);
}

/* Keeps errno, which the function that is returning may have just set. */
static inline void closep(const int *fd)
{
    const int saved = errno;
    if (*fd >= 0)
        close(*fd);
    errno = saved;
}
