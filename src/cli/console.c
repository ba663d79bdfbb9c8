/* Messages and progress on standard error. */
#include <stdarg.h>
#include <stdlib.h>
#include <unistd.h>

#include "cli/cli.h"

#define CLEAR_LINE "\r\033[K"

static bool progress_is_showing;

__attribute__((format(printf, 2, 0))) static void say(const char *ending, const char *format, va_list args)
{
    char text[8192];
    vsnprintf(text, sizeof text, format, args);
    /* An argument that we quote may be a file name from anywhere. */
    for (char *character = text; *character; character++)
        if ((unsigned char)*character < ' ' || *character == 0x7f)
            *character = '?';
    fprintf(stderr, "%ssnapstack: %s%s\n", progress_is_showing ? CLEAR_LINE : "", text, ending);
    progress_is_showing = false;
}

void console_say(const char *format, ...)
{
    va_list args;
    va_start(args, format);
    say("", format, args);
    va_end(args);
}

void console_refuse_usage(const char *format, ...)
{
    va_list args;
    va_start(args, format);
    say("; see snapstack --help", format, args);
    va_end(args);
    exit(EXIT_USAGE);
}

enum exit_status console_report(struct snapstack_error *error)
{
    if (!error)
        return EXIT_COMPLETE;
    const bool is_usage = snapstack_error_code(error) == SNAPSTACK_ERR_USAGE;
    console_say("%s", snapstack_error_message(error));
    snapstack_error_free(error);
    return is_usage ? EXIT_USAGE : EXIT_NOTHING;
}

void console_on_message(__attribute__((unused)) void *context, enum snapstack_message kind, const char *text)
{
    if (kind == SNAPSTACK_MESSAGE_NOTE) {
        console_say("%s", text);
    } else if (*text ? isatty(STDERR_FILENO) : progress_is_showing) {
        fprintf(stderr, CLEAR_LINE "%s", text);
        progress_is_showing = *text;
    }
}
