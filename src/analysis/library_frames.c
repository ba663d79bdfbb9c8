#include "analysis/library_frames.h"

#include "base/file.h"

const char *library_plain_name(const char *function)
{
    static const char *const marks[] = {"_", "GI_", "libc_", "new_"};
    if (!function)
        return "";
    if (function[0] != '_')
        return function;
    for (size_t i = 0; i < sizeof marks / sizeof *marks;) {
        const size_t length = strlen(marks[i]);
        const bool is_marked = strncmp(function, marks[i], length) == 0;
        function += is_marked ? length : 0;
        i = is_marked ? 0 : i + 1;
    }
    return function;
}

bool library_name_is_among(const char *plain_name, const char *const *names)
{
    for (; *names; names++) {
        size_t same = 0;
        while (plain_name[same] && plain_name[same] == (*names)[same])
            same++;
        /* The compiler's copies of a function end in ".cold", ".part.0" and the like. */
        if ((*names)[same] == '*' || (!(*names)[same] && (!plain_name[same] || plain_name[same] == '.')))
            return true;
    }
    return false;
}

static bool module_is_among(const struct location *location, const char *const *names)
{
    return location->module && library_name_is_among(file_base_name(location->module->path), names);
}

bool library_is_libc(const struct location *location)
{
    return module_is_among(location,
                           NAMES("libc.so", "libc-2.*", "libpthread.so", "libpthread-2.*", "ld-musl-*"));
}

static const char *frame_name(const struct frame *frame)
{
    return library_plain_name(location_function(frame->location)->function);
}

size_t library_find_frame(const struct stack *stack, size_t start, size_t count, const char *const *names)
{
    for (size_t i = start; i < stack->frames.count && i - start < count; i++)
        if (library_name_is_among(frame_name(&stack->frames.items[i]), names))
            return i;
    return SIZE_MAX;
}

static bool is_system_header(const char *file)
{
    return strstr(file, "/include/c++/") || strstr(file, "/bits/");
}

const struct source_call *library_own_call(const struct location *location)
{
    for (size_t i = 0; i < location->call_count; i++)
        if (location->calls[i].file && !is_system_header(location->calls[i].file))
            return &location->calls[i];
    return location_function(location);
}

static bool is_library_frame(const struct frame *frame)
{
    const struct location *location = frame->location;
    if (library_is_libc(location) || module_is_among(location, NAMES("[vdso]", "libstdc++.so", "libc++.so",
                                                                     "libc++abi.so", "libgcc_s.so")))
        return true;
    /* What is linked statically, or comes from a template, can be told only by its name. */
    const char *function = location_function(location)->function;
    return function && (strncmp(function, "__", 2) == 0 ||
                        library_name_is_among(library_plain_name(function),
                                              NAMES("pthread_*", "raise", "gsignal", "abort", "std::*",
                                                    "gthread_*", "Unwind_*", "malloc_printerr", "int_free*",
                                                    "int_malloc", "malloc", "free", "cfree")));
}

size_t library_skip_frames(const struct stack *stack, size_t start)
{
    for (size_t i = start; i < stack->frames.count; i++)
        if (!is_library_frame(&stack->frames.items[i]))
            return i;
    return start;
}
