/* Tagged fields in protobuf's wire format, read and written by one table for each kind of record. A reader
 * steps over tags that it does not know, so a later release can add fields. */
#pragma once

#include "base/bytes.h"
#include "base/cursor.h"

enum field_kind {
    FIELD_NUMBER, /* of any width, taken as unsigned; a double goes by its bits */
    FIELD_STRING, /* a pointer; NULL is left out */
    FIELD_CHARS,  /* an array that holds a NUL-ended string */
    FIELD_WORDS,  /* an array or struct of 64-bit numbers, to which more may be appended */
};

struct field {
    uint32_t tag; /* 0 ends a table */
    enum field_kind kind;
    size_t offset;
    size_t size;
    uint64_t limit; /* if not 0, a number must be below it */
};

#define FIELD_BELOW(tag, kind, type, member, limit)                                                          \
    {                                                                                                        \
        tag, kind, offsetof(type, member), sizeof((type *)0)->member, limit                                  \
    }
#define FIELD(tag, kind, type, member) FIELD_BELOW(tag, kind, type, member, 0)

/* Bytes being put together. After memory has run out it stays failed, so check once, at the end. */
struct packer {
    byte_vector bytes;
    bool has_failed;
};

void packer_bytes(struct packer *packer, const void *bytes, size_t size);
void packer_zeros(struct packer *packer, size_t size);
/* A little-endian number of 1 to 8 bytes. */
void packer_word(struct packer *packer, uint64_t value, size_t size);
void packer_varint(struct packer *packer, uint64_t value);
void packer_free(struct packer *packer);

void record_put_number(struct packer *record, uint32_t tag, uint64_t value);
void record_put_bytes(struct packer *record, uint32_t tag, const void *bytes, size_t size);
/* Leaves inner empty, for the next record. */
void record_put_inner(struct packer *record, uint32_t tag, struct packer *inner);
void record_put_fields(struct packer *record, const struct field *fields, const void *object);

struct record_value {
    uint64_t tag;
    bool is_number;
    uint64_t number;
    struct cursor bytes; /* empty for a number */
};

/* False at the end of the record, and at damage, which fails the cursor. */
bool record_next(struct cursor *record, struct record_value *ret);
/* The last value with this tag; the number 0 if there is none. */
struct record_value record_find(struct cursor record, uint32_t tag);
/* Sets the members that the record has, with strings in the arena. False if a value does not fit. */
bool record_get_fields(struct cursor record, const struct field *fields, void *object, struct arena *arena);
