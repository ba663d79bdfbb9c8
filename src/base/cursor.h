/* The one bounds-checked reader for untrusted bytes, binary (little-endian) or text. After an overrun or a
 * mismatch it stays failed and yields zeros, so check cursor_ok() once, before using the values. */
#pragma once

#include <endian.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include "base/arena.h"

struct cursor {
    const uint8_t *bytes;
    size_t size;
    size_t position;
    bool failed;
};

static inline struct cursor cursor_over(const void *bytes, size_t size)
{
    return (struct cursor){.bytes = bytes ? bytes : (const void *)"", .size = bytes ? size : 0};
}

static inline struct cursor cursor_failed(void)
{
    return (struct cursor){.bytes = (const void *)"", .failed = true};
}

static inline bool cursor_ok(const struct cursor *cursor)
{
    return !cursor->failed;
}

static inline size_t cursor_left(const struct cursor *cursor)
{
    return cursor->size - cursor->position;
}

/* The bytes not yet read. */
static inline const uint8_t *cursor_here(const struct cursor *cursor)
{
    return cursor->bytes + cursor->position;
}

static inline void cursor_fail(struct cursor *cursor)
{
    cursor->failed = true;
    cursor->position = cursor->size;
}

/* Steps over size bytes and returns them, or NULL. */
static inline const uint8_t *cursor_take(struct cursor *cursor, uint64_t size)
{
    if (cursor->failed || size > cursor_left(cursor)) {
        cursor_fail(cursor);
        return NULL;
    }
    cursor->position += size;
    return cursor_here(cursor) - size;
}

/* An unsigned number of 1 to 8 bytes. */
static inline uint64_t cursor_word(struct cursor *cursor, size_t size)
{
    uint64_t value = 0;
    const uint8_t *bytes = cursor_take(cursor, size);
    if (bytes)
        memcpy(&value, bytes, size < sizeof value ? size : sizeof value);
    return le64toh(value);
}

static inline uint8_t cursor_u8(struct cursor *cursor)
{
    return (uint8_t)cursor_word(cursor, 1);
}

static inline uint16_t cursor_u16(struct cursor *cursor)
{
    return (uint16_t)cursor_word(cursor, 2);
}

static inline uint32_t cursor_u32(struct cursor *cursor)
{
    return (uint32_t)cursor_word(cursor, 4);
}

static inline uint64_t cursor_u64(struct cursor *cursor)
{
    return cursor_word(cursor, 8);
}

/* LEB128, which is also the varint of Go and protobuf. */
uint64_t cursor_uleb(struct cursor *cursor);

void cursor_seek(struct cursor *cursor, uint64_t position);
/* A copy of the cursor, moved to position. */
struct cursor cursor_at(const struct cursor *cursor, uint64_t position);
/* Padding that is missing at the very end is no failure. */
void cursor_align(struct cursor *cursor, size_t alignment);

/* A cursor over the next size bytes; a failed one if they are not there. */
static inline struct cursor cursor_slice(struct cursor *cursor, uint64_t size)
{
    struct cursor slice = cursor_over(cursor_take(cursor, size), size);
    slice.failed = cursor->failed;
    return slice;
}

/* A NUL-ended string in place, or "" on failure. */
const char *cursor_string(struct cursor *cursor);

/* Text. */

/* The bytes up to the delimiter, which is stepped over, or up to the end. */
static inline struct cursor cursor_until(struct cursor *cursor, char delimiter)
{
    const uint8_t *end = memchr(cursor_here(cursor), delimiter, cursor_left(cursor));
    const size_t size = end ? (size_t)(end - cursor_here(cursor)) : cursor_left(cursor);
    const struct cursor part = {.bytes = cursor_here(cursor), .size = size, .failed = cursor->failed};
    cursor->position = end ? cursor->position + size + 1 : cursor->size;
    return part;
}

/* Steps over text if it comes next. */
static inline bool cursor_accept(struct cursor *cursor, const char *text)
{
    const size_t length = strlen(text);
    return length <= cursor_left(cursor) && memcmp(cursor_here(cursor), text, length) == 0 &&
           cursor_take(cursor, length);
}

/* The same, but anything else is a failure. */
static inline void cursor_expect(struct cursor *cursor, const char *text)
{
    if (!cursor_accept(cursor, text))
        cursor_fail(cursor);
}

/* Steps over spaces and tabs. */
void cursor_skip_blanks(struct cursor *cursor);
/* Numbers, after any blanks; hex may start with 0x. No digit, or an overflow, is a failure. */
uint64_t cursor_decimal(struct cursor *cursor);
uint64_t cursor_hex(struct cursor *cursor);
/* Whether the rest is exactly text. */
bool cursor_equals(const struct cursor *cursor, const char *text);
/* The rest of the first line that starts with key ("VmRSS:"), less blanks; a failed cursor without one. */
struct cursor cursor_field(const struct cursor *cursor, const char *key);
/* The rest as a string in the arena. */
char *cursor_copy(const struct cursor *cursor, struct arena *arena);
