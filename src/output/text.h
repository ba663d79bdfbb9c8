/* Writing text for people, and the parts of the text report. */
#pragma once

#include "analysis/group.h"
#include "output/output.h"

enum text_style {
    STYLE_PLAIN,
    STYLE_HEADING,
    STYLE_ALARM,
    STYLE_WARNING,
    STYLE_FUNCTION,
    STYLE_SOURCE,
    STYLE_FAINT,
};

/* A target's text, made safe to print. Everything that comes from a target goes through this. */
const char *text_safe(struct sink *sink, const char *text);

/* printf in a style, which shows only if colour is on. */
__attribute__((format(printf, 3, 4))) void text_print(struct sink *sink, enum text_style style,
                                                      const char *format, ...);

/* A call's function, or else "module+0x1234". Safe to print. */
const char *text_call_name(struct sink *sink, const struct location *location,
                           const struct source_call *call);

/* What a process is, in a few lines; or in one, where there are several. */
void text_write_header(const struct report *report, struct sink *sink);

/* The lines above a group's frames: who the threads are and what they wait for. */
void text_write_group_heading(const struct group *group, bool with_pids, struct sink *sink);

/* The widths that align all frames of a report. */
struct text_columns {
    int number;
    int module;
    int function;
};

struct text_columns text_measure_frames(const struct grouping *grouping, struct sink *sink);
void text_write_frames(const struct stack_shape *stack, const struct text_columns *columns,
                       struct sink *sink);
void text_write_kernel_frames(const char *names, const struct text_columns *columns, struct sink *sink);

/* Each part prints nothing, or whole lines that begin with a blank one. */
struct snapstack_error *text_write_findings(const struct report *report, struct sink *sink);
void text_write_memory(const struct process_report *process, struct sink *sink);
void text_write_address(const struct process_report *process, struct sink *sink);
