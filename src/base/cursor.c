#include "base/cursor.h"

#include "base/number.h"

uint64_t cursor_uleb(struct cursor *cursor)
{
    uint64_t value = 0;
    for (unsigned shift = 0; shift < 64; shift += 7) {
        const uint8_t byte = cursor_u8(cursor);
        value |= (uint64_t)(byte & 0x7f) << shift;
        if (!(byte & 0x80))
            return cursor_ok(cursor) ? value : 0;
    }
    cursor_fail(cursor);
    return 0;
}

void cursor_seek(struct cursor *cursor, uint64_t position)
{
    if (cursor->failed || position > cursor->size)
        cursor_fail(cursor);
    else
        cursor->position = position;
}

struct cursor cursor_at(const struct cursor *cursor, uint64_t position)
{
    struct cursor moved = *cursor;
    cursor_seek(&moved, position);
    return moved;
}

void cursor_align(struct cursor *cursor, size_t alignment)
{
    cursor_seek(cursor, MIN(align_up(cursor->position, alignment), cursor->size));
}

const char *cursor_string(struct cursor *cursor)
{
    const uint8_t *text =
        cursor_take(cursor, strnlen((const char *)cursor_here(cursor), cursor_left(cursor)) + 1);
    return text ? (const char *)text : "";
}

void cursor_skip_blanks(struct cursor *cursor)
{
    while (cursor_left(cursor) && (*cursor_here(cursor) == ' ' || *cursor_here(cursor) == '\t'))
        cursor->position++;
}

/* 16 for anything but a digit. */
static inline unsigned digit_value(uint8_t character)
{
    const unsigned decimal = character - (unsigned)'0';
    const unsigned letter = (character | 0x20U) - (unsigned)'a';
    return decimal < 10 ? decimal : letter < 6 ? letter + 10 : 16;
}

static inline uint64_t read_digits(struct cursor *cursor, unsigned base)
{
    uint64_t value = 0;
    bool overflow = false;
    size_t end = cursor->position;
    for (unsigned digit; end < cursor->size && (digit = digit_value(cursor->bytes[end])) < base; end++) {
        overflow |= __builtin_mul_overflow(value, base, &value);
        overflow |= __builtin_add_overflow(value, digit, &value);
    }
    if (overflow || end == cursor->position) {
        cursor_fail(cursor);
        return 0;
    }
    cursor->position = end;
    return value;
}

uint64_t cursor_decimal(struct cursor *cursor)
{
    cursor_skip_blanks(cursor);
    return read_digits(cursor, 10);
}

uint64_t cursor_hex(struct cursor *cursor)
{
    cursor_skip_blanks(cursor);
    cursor_accept(cursor, "0x");
    return read_digits(cursor, 16);
}

bool cursor_equals(const struct cursor *cursor, const char *text)
{
    struct cursor rest = *cursor;
    return cursor_accept(&rest, text) && !cursor_left(&rest);
}

struct cursor cursor_field(const struct cursor *cursor, const char *key)
{
    struct cursor lines = *cursor;
    while (cursor_left(&lines)) {
        struct cursor line = cursor_until(&lines, '\n');
        if (cursor_accept(&line, key)) {
            cursor_skip_blanks(&line);
            return line;
        }
    }
    return cursor_failed();
}

char *cursor_copy(const struct cursor *cursor, struct arena *arena)
{
    return arena_strndup(arena, (const char *)cursor_here(cursor), cursor_left(cursor));
}
