#include "base/escape.h"
#include "base/file.h"
#include "output/text.h"

const char *text_safe(struct sink *sink, const char *text)
{
    return text ? escape_text(&sink->scratch, text) : "?";
}

void text_print(struct sink *sink, enum text_style style, const char *format, ...)
{
    static const char *const codes[] = {
        [STYLE_HEADING] = "\033[1m",   [STYLE_ALARM] = "\033[1;31m", [STYLE_WARNING] = "\033[33m",
        [STYLE_FUNCTION] = "\033[36m", [STYLE_SOURCE] = "\033[32m",  [STYLE_FAINT] = "\033[2m",
    };
    const bool is_styled = sink->options.color && style != STYLE_PLAIN;
    if (is_styled)
        fputs(codes[style], sink->out);
    va_list args;
    va_start(args, format);
    vfprintf(sink->out, format, args);
    va_end(args);
    if (is_styled)
        fputs("\033[0m", sink->out);
}

const char *text_call_name(struct sink *sink, const struct location *location, const struct source_call *call)
{
    if (call->function)
        return text_safe(sink, sink->options.raw_names ? call->raw_name : call->function);
    return text_safe(sink, arena_printf(&sink->scratch, "%s%c%#jx", file_base_name(location->label),
                                        location->module ? '+' : ' ', (uintmax_t)location->offset));
}
