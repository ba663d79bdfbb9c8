/* The snapstack command. It uses the library through snapstack.h alone. */
#pragma once

#include "snapstack.h"

enum exit_status {
    EXIT_COMPLETE = 0,
    EXIT_PARTIAL = 1,
    EXIT_NOTHING = 2,
    EXIT_USAGE = 64,
};

struct input {
    pid_t pid;
    const char *core; /* if set, pid is not */
};

/* What the command line asks for. */
struct request {
    struct snapstack_options read;
    struct snapstack_write_options write;
    struct snapstack_profile_options sampling;
    struct input *inputs;
    size_t input_count;
    char **command; /* to start and profile, or NULL */
    bool profile;
    const char *output_path;
    const char *save_path;
};

/* Exits after --help or --version, and on wrong usage. */
void request_parse(int argc, char **argv, struct request *request);

/* False if the text is no such number. */
bool amount_parse_number(const char *text, int base, uint64_t *ret);
/* Amounts above zero, with units such as 64K and 500ms. */
bool amount_parse_bytes(const char *text, uint64_t *ret);
bool amount_parse_ms(const char *text, uint64_t *ret);
bool amount_parse_hz(const char *text, double *ret);

/* Standard error. */
__attribute__((format(printf, 1, 2))) void console_say(const char *format, ...);
__attribute__((format(printf, 1, 2), noreturn)) void console_refuse_usage(const char *format, ...);
/* Prints and frees an error, and gives the status that it means. NULL gives EXIT_COMPLETE. */
enum exit_status console_report(struct snapstack_error *error);
void console_on_message(void *context, enum snapstack_message kind, const char *text);

/* Call it before the first allocation. */
void pages_prepare(void);
/* Takes the page faults that the main thread is about to meet. Any thread may. */
void pages_warm(void);

/* Ends the command if reading this process comes to a standstill. 0 stands it down. */
void watchdog_guard(pid_t pid, uint64_t timeout_ms);

/* Where the report goes. A file is opened early, so that a bad path shows before a long run, and is emptied
 * only when there is a report for it. */
struct destination {
    FILE *out;
    const char *path; /* NULL for standard output */
    bool is_new;
};

bool destination_open(const char *path, struct destination *destination);
/* Writes the report, and closes a file. */
enum exit_status destination_write(struct destination *destination, struct snapstack *handle,
                                   const struct snapstack_write_options *options);
/* Leaves a file that was not written as it was before. */
void destination_abandon(struct destination *destination);

/* Runs --profile, writes the result, and gives the exit status. */
int profile_run(const struct request *request, struct snapstack *handle, struct destination *destination);
