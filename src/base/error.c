#include "base/error.h"

#include <string.h>

#include "base/arena.h"
#include "base/escape.h"

/* Never written to or freed. */
static struct snapstack_error no_memory = {SNAPSTACK_ERR_SYSTEM, "out of memory"};

struct snapstack_error *error_no_memory(void)
{
    return &no_memory;
}

static struct snapstack_error *error_from_text(enum snapstack_error_code code, struct arena *scratch,
                                               const char *text)
{
    if (!text)
        return error_no_memory();
    const char *escaped = escape_text(scratch, text);
    const size_t size = strlen(escaped) + 1;
    struct snapstack_error *error = malloc(sizeof *error + size);
    if (!error)
        return error_no_memory();
    error->code = code;
    error->message = memcpy(error + 1, escaped, size);
    return error;
}

struct snapstack_error *error_new(enum snapstack_error_code code, const char *format, ...)
{
    CLEANUP(arena_free) struct arena scratch = {0};
    const char *text = ARENA_PRINT_ARGUMENTS(&scratch, format);
    return error_from_text(code, &scratch, text);
}

static enum snapstack_error_code code_of_errno(int errnum)
{
    if (errnum == ENOENT || errnum == ESRCH || errnum == ENOTDIR)
        return SNAPSTACK_ERR_NOT_FOUND;
    return errnum == EACCES || errnum == EPERM ? SNAPSTACK_ERR_PERMISSION : SNAPSTACK_ERR_SYSTEM;
}

struct snapstack_error *error_errno(int errnum, const char *format, ...)
{
    CLEANUP(arena_free) struct arena scratch = {0};
    const char *text = ARENA_PRINT_ARGUMENTS(&scratch, format);
    char buffer[128];
    if (text)
        text = arena_printf(&scratch, "%s: %s", text, strerror_r(errnum, buffer, sizeof buffer));
    return error_from_text(code_of_errno(errnum), &scratch, text);
}

enum snapstack_error_code snapstack_error_code(const struct snapstack_error *error)
{
    return error->code;
}

const char *snapstack_error_message(const struct snapstack_error *error)
{
    return error->message;
}

void snapstack_error_free(struct snapstack_error *error)
{
    if (error != &no_memory)
        free(error);
}
