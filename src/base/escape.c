#include "base/escape.h"

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>

static bool is_continuation(uint8_t byte)
{
    return (byte & 0xc0) == 0x80;
}

static bool is_harmless(uint32_t code_point)
{
    const bool is_c1 = code_point < 0xa0;
    const bool is_surrogate = code_point >= 0xd800 && code_point <= 0xdfff;
    const bool moves_text =
        (code_point >= 0x2028 && code_point <= 0x202e) || (code_point >= 0x2066 && code_point <= 0x2069);
    return !is_c1 && !is_surrogate && !moves_text && code_point <= 0x10ffff;
}

/* The length of the character at text if it may be shown as it is, or else 0. */
static size_t clean_length(const uint8_t *text, bool keep_c0)
{
    static const uint32_t least_for_length[] = {0, 0, 0x80, 0x800, 0x10000};
    if (*text < 0x80)
        return *text != 0x7f && *text >= (keep_c0 ? 1 : ' ');
    if (*text < 0xc0 || *text >= 0xf8)
        return 0;
    const size_t length = *text < 0xe0 ? 2 : *text < 0xf0 ? 3 : 4;
    uint32_t code_point = *text & (0x7fU >> length);
    for (size_t i = 1; i < length; i++) {
        if (!is_continuation(text[i]))
            return 0;
        code_point = code_point << 6 | (text[i] & 0x3f);
    }
    return code_point >= least_for_length[length] && is_harmless(code_point) ? length : 0;
}

static size_t clean_prefix(const char *text, bool keep_c0)
{
    size_t total = 0;
    for (size_t length; (length = clean_length((const uint8_t *)text + total, keep_c0));)
        total += length;
    return total;
}

static const char *escape(struct arena *arena, const char *text, bool keep_c0)
{
    if (!text[clean_prefix(text, keep_c0)])
        return text;
    char *const escaped = arena_alloc(arena, strlen(text) + 1, strlen("\\xNN"));
    if (!escaped)
        return "?";
    for (char *out = escaped;;) {
        const size_t length = clean_prefix(text, keep_c0);
        out = mempcpy(out, text, length);
        const uint8_t byte = (uint8_t)text[length];
        if (!byte)
            return escaped;
        if (byte == '\n' || byte == '\t')
            out = stpcpy(out, byte == '\n' ? "\\n" : "\\t");
        else
            out += sprintf(out, "\\x%02x", byte);
        text += length + 1;
    }
}

const char *escape_text(struct arena *arena, const char *text)
{
    return escape(arena, text, false);
}

const char *escape_keeping_c0(struct arena *arena, const char *text)
{
    return escape(arena, text, true);
}

size_t escape_width(const char *escaped)
{
    size_t width = 0;
    for (; *escaped; escaped++)
        width += !is_continuation((uint8_t)*escaped);
    return width;
}
