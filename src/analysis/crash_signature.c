/* A name for a crash that is the same each time the bug strikes: the signal, the kind of cause, and the
 * program's own innermost functions. The C library's frames are left out, since they differ with the CPU and
 * with the debug files at hand. */
#include "analysis/crash.h"
#include "analysis/crash_cause.h"
#include "analysis/library_frames.h"
#include "base/file.h"

#define SIGNATURE_FRAMES 3
#define RECURSION_FRAMES_SEARCHED 256

static const char *name_frame(struct arena *arena, const struct frame *frame)
{
    const struct location *location = frame->location;
    const char *function = location_function(location)->function;
    if (function) {
        /* Which of the compiler's copies of a function ran is no part of the bug. */
        const char *clone = strstr(function, " [clone ");
        const bool is_c_name = !function[strcspn(function, "(:/")] && location->module;
        const size_t length = clone ? (size_t)(clone - function) : strlen(function);
        const char *suffix = is_c_name ? strstr(function, ".cold") : NULL;
        return arena_strndup(arena, function, suffix ? (size_t)(suffix - function) : length);
    }
    if (!location->module)
        return location->label;
    return arena_printf(arena, "%s+%#jx", file_base_name(location->label), (uintmax_t)location->offset);
}

static size_t name_innermost(struct arena *arena, const struct stack *stack, size_t start, const char **names)
{
    size_t count = 0;
    for (size_t i = library_skip_frames(stack, start); i < stack->frames.count && count < SIGNATURE_FRAMES;
         i++) {
        if (count > 0 &&
            (library_is_libc(stack->frames.items[i].location) ||
             library_find_frame(stack, i, 1, NAMES("start_thread", "start_call_main", "start_main*")) == i))
            break;
        const char *name = name_frame(arena, &stack->frames.items[i]);
        /* How deep a function had called itself is chance. */
        if (name && (count == 0 || strcmp(name, names[count - 1]) != 0))
            names[count++] = name;
    }
    return count;
}

static int compare_names(const void *left, const void *right)
{
    return strcmp(*(const char *const *)left, *(const char *const *)right);
}

/* The stack may run out anywhere in the cycle, or in a leaf. So take the functions that recur, sorted. */
static size_t name_recurring(struct arena *arena, const struct stack *stack, size_t start, const char **names)
{
    const char *all[RECURSION_FRAMES_SEARCHED];
    size_t all_count = 0, count = 0;
    for (size_t i = start; i < stack->frames.count && all_count < ARRAY_COUNT(all); i++)
        if ((all[all_count] = name_frame(arena, &stack->frames.items[i])))
            all_count++;
    qsort(all, all_count, sizeof *all, compare_names);
    for (size_t i = 2; i < all_count && count < SIGNATURE_FRAMES; i++)
        if (strcmp(all[i], all[i - 2]) == 0 && (count == 0 || strcmp(all[i], names[count - 1]) != 0))
            names[count++] = all[i];
    return count;
}

const char *crash_signature(const struct crash_site *site, const struct crash_verdict *verdict)
{
    CLEANUP(arena_free) struct arena scratch = {0};
    const struct stack *stack = &site->thread->stack;
    const char *names[SIGNATURE_FRAMES];
    size_t count =
        verdict->is_recursion ? name_recurring(&scratch, stack, verdict->crash.frame_index, names) : 0;
    if (count == 0)
        count = name_innermost(&scratch, stack, verdict->crash.frame_index, names);
    const char *text = arena_printf(&scratch, "%s %s", crash_signal_name(verdict->crash.signal.number).text,
                                    verdict->kind ? verdict->kind : "other");
    for (size_t i = 0; text && i < count; i++)
        text = arena_printf(&scratch, "%s %s %s", text, i ? "<" : "in", names[i]);
    return arena_strdup(&site->snapshot->arena, text);
}
