/* One page that needs no other file: the markup, style and script of html_page.*, around the profile. */
#include "analysis/profile_tree.h"
#include "base/escape.h"
#include "output/json.h"

/* The path is from the top of the source tree, where make runs. */
#define EMBED(name, path)                                                                                    \
    __asm__(".pushsection .rodata\n" #name ":\n.incbin \"" path "\"\n.byte 0\n.popsection");                 \
    extern const char name[] __attribute__((visibility("hidden"))) /* NOLINT(bugprone-macro-parentheses) */

EMBED(html_page_markup, "src/output/html_page.html");
EMBED(html_page_style, "src/output/html_page.css");
EMBED(html_page_script, "src/output/html_page.js");

/* With no "<" in the data, no name can end the script element that holds it. */
static void write_value(struct sink *sink, json_object *value)
{
    const char *text = json_object_to_json_string_ext(value, JSON_C_TO_STRING_NOSLASHESCAPE);
    for (text = text ? text : "null"; *text; text++) {
        if (*text == '<')
            fputs("\\u003c", sink->out);
        else
            putc_unlocked(*text, sink->out);
    }
    json_object_put(value);
}

static json_object *shown_text(struct sink *sink, const char *text)
{
    return text ? json_text(escape_text(&sink->scratch, text)) : NULL;
}

static json_object *summary(const struct profile *profile, struct sink *sink)
{
    json_object *object = json_object_new_object();
    json_put(object, "mode", json_text(profile_mode_name(profile)));
    json_put(object, "startNs", json_amount(profile->time_ns));
    json_put(object, "durationNs", json_amount(profile->duration_ns));
    json_put(object, "periodNs", json_amount(profile->period_ns));
    json_put(object, "reachedHz", json_object_new_double(profile_reached_hz(profile)));
    json_object *notes = json_put(object, "notes", json_object_new_array());
    VECTOR_FOR_EACH (note, &profile->notes)
        json_append(notes, shown_text(sink, *note));
    json_object *processes = json_put(object, "processes", json_object_new_array());
    TABLE_FOR_EACH (const struct profile_process, process, &profile->processes) {
        json_object *item = json_append(processes, json_object_new_object());
        json_put(item, "pid", json_object_new_int(process->pid));
        json_put(item, "name", shown_text(sink, process->name));
        json_put(item, "command", shown_text(sink, process->command));
    }
    json_object *threads = json_put(object, "threads", json_object_new_array());
    TABLE_FOR_EACH (const struct profile_thread, thread, &profile->threads) {
        json_object *item = json_append(threads, json_object_new_object());
        json_put(item, "process", json_amount(thread->process->index));
        json_put(item, "tid", json_object_new_int(thread->tid));
        json_put(item, "name", shown_text(sink, thread->name));
    }
    return object;
}

/* Calls and tallies are flat lists of numbers, which a browser reads far sooner than objects. */
static void write_data(const struct profile *profile, const struct profile_tree *tree, struct sink *sink)
{
    fputs("{\"summary\":", sink->out);
    write_value(sink, summary(profile, sink));
    fputs(",\n\"functions\":[", sink->out);
    TABLE_FOR_EACH (const struct profile_function, function, &tree->functions) {
        json_object *item = json_object_new_array();
        json_append(item,
                    shown_text(sink, arena_strndup(&sink->scratch, function->name, function->bare_length)));
        json_append(item, shown_text(sink, function->name + function->bare_length));
        json_append(item, shown_text(sink, function->module));
        json_append(item, shown_text(sink, function->file));
        fputs(function->index ? ",\n" : "", sink->out);
        write_value(sink, item);
    }
    fputs("],\n\"calls\":[", sink->out);
    TABLE_FOR_EACH (const struct profile_call, call, &tree->calls)
        fprintf(sink->out, "%s%zd,%zu", call->index ? "," : "",
                call->caller ? (ssize_t)call->caller->index : -1, call->function->index);
    fputs("],\n\"tallies\":[", sink->out);
    const char *separator = "";
    TABLE_FOR_EACH (const struct profile_tally, tally, &tree->tallies)
        fprintf(sink->out, "%s%zu,%zu,%d,%ju", TAKE_AND_SET(separator, ","), tally->call->index,
                tally->thread->index, tally->is_running, (uintmax_t)tally->samples);
    fputs("]}", sink->out);
}

/* Writes the markup up to a mark, and steps over that. */
static void write_up_to(struct sink *sink, const char **markup, const char *mark)
{
    const char *end = strstr(*markup, mark);
    fwrite(*markup, 1, (size_t)(end - *markup), sink->out);
    *markup = end + strlen(mark);
}

struct snapstack_error *output_html(const struct profile *profile, struct sink *sink)
{
    CLEANUP(profile_tree_free) struct profile_tree tree = {0};
    TRY(profile_tree_build(&tree, profile, sink->options.raw_names));
    const char *markup = html_page_markup;
    write_up_to(sink, &markup, "{{style}}");
    fputs(html_page_style, sink->out);
    write_up_to(sink, &markup, "{{data}}");
    write_data(profile, &tree, sink);
    write_up_to(sink, &markup, "{{script}}");
    fputs(html_page_script, sink->out);
    fputs(markup, sink->out);
    return NULL;
}
