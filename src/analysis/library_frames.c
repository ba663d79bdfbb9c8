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

/* What is linked statically, or comes from a template, can be told only by its name or its header. */
static bool is_library_call(const struct source_call *call)
{
    if (call->file && (strstr(call->file, "/include/c++/") ||
                       (strstr(call->file, "/include/") && strstr(call->file, "/bits/"))))
        return true;
    return call->function &&
           (library_name_is_among(call->raw_name,
                                  NAMES("_ZSt*", "_ZNSt*", "_ZNKSt*", "_Unwind_*", "_int_*")) ||
            library_name_is_among(call->function,
                                  NAMES("__*", "std::*", "core::*", "rust_*", "pthread_*", "raise", "gsignal",
                                        "abort", "malloc_printerr", "malloc", "free", "cfree")));
}

const struct source_call *library_own_call(const struct location *location)
{
    for (size_t i = 0; i < location->call_count; i++)
        if (!is_library_call(&location->calls[i]))
            return &location->calls[i];
    return location_function(location);
}

static bool is_library_frame(const struct frame *frame)
{
    const struct location *location = frame->location;
    return library_is_libc(location) ||
           module_is_among(location,
                           NAMES("[vdso]", "libstdc++.so", "libc++.so", "libc++abi.so", "libgcc_s.so")) ||
           is_library_call(library_own_call(location));
}

size_t library_skip_frames(const struct stack *stack, size_t start)
{
    for (size_t i = start; i < stack->frames.count; i++)
        if (!is_library_frame(&stack->frames.items[i]))
            return i;
    return start;
}
