#include "source/core/record.h"

#include "base/number.h"

enum { WIRE_VARINT = 0, WIRE_BYTES = 2, WIRE_BITS = 3 };

void packer_zeros(struct packer *packer, size_t size)
{
    packer->has_failed = packer->has_failed || !VECTOR_RESERVE(&packer->bytes, size);
    if (packer->has_failed || !size)
        return;
    memset(packer->bytes.items + packer->bytes.count, 0, size);
    packer->bytes.count += size;
}

void packer_bytes(struct packer *packer, const void *bytes, size_t size)
{
    packer->has_failed = packer->has_failed || !bytes_append(&packer->bytes, bytes, size);
}

void packer_word(struct packer *packer, uint64_t value, size_t size)
{
    value = htole64(value);
    packer_bytes(packer, &value, size);
}

void packer_varint(struct packer *packer, uint64_t value)
{
    do {
        packer->has_failed |=
            !VECTOR_PUSH(&packer->bytes, (uint8_t)((value & 0x7f) | (value > 0x7f ? 0x80 : 0)));
        value >>= 7;
    } while (value);
}

void packer_free(struct packer *packer)
{
    vector_free(&packer->bytes);
}

void record_put_number(struct packer *record, uint32_t tag, uint64_t value)
{
    packer_varint(record, tag << WIRE_BITS | WIRE_VARINT);
    packer_varint(record, value);
}

void record_put_bytes(struct packer *record, uint32_t tag, const void *bytes, size_t size)
{
    packer_varint(record, tag << WIRE_BITS | WIRE_BYTES);
    packer_varint(record, size);
    packer_bytes(record, bytes, size);
}

void record_put_inner(struct packer *record, uint32_t tag, struct packer *inner)
{
    record_put_bytes(record, tag, inner->bytes.items, inner->bytes.count);
    record->has_failed |= inner->has_failed;
    inner->bytes.count = 0;
}

/* One absurd value must not make a whole file unreadable. */
static void put_number(struct packer *record, const struct field *field, uint64_t value)
{
    if (!field->limit || value < field->limit)
        record_put_number(record, field->tag, value);
}

static void put_words(struct packer *record, uint32_t tag, struct cursor words)
{
    CLEANUP(packer_free) struct packer row = {0};
    while (cursor_left(&words))
        packer_varint(&row, cursor_u64(&words));
    record_put_inner(record, tag, &row);
}

/* Both hosts are little-endian, so a cursor reads a member as it would a file. */
void record_put_fields(struct packer *record, const struct field *fields, const void *object)
{
    for (const struct field *field = fields; field->tag; field++) {
        const char *member = (const char *)object + field->offset;
        struct cursor bytes = cursor_over(member, field->size);
        if (field->kind == FIELD_STRING)
            member = *(const char *const *)member;
        if (field->kind == FIELD_NUMBER)
            put_number(record, field, cursor_word(&bytes, field->size));
        else if (field->kind == FIELD_WORDS)
            put_words(record, field->tag, bytes);
        else if (member)
            record_put_bytes(record, field->tag, member, strlen(member));
    }
}

bool record_next(struct cursor *record, struct record_value *ret)
{
    if (!cursor_left(record))
        return false;
    const uint64_t key = cursor_uleb(record), number = cursor_uleb(record);
    const unsigned wire = key & ((1 << WIRE_BITS) - 1);
    *ret = (struct record_value){.tag = key >> WIRE_BITS, .is_number = wire == WIRE_VARINT};
    ret->number = ret->is_number ? number : 0;
    ret->bytes = cursor_slice(record, ret->is_number ? 0 : number);
    if (wire != WIRE_VARINT && wire != WIRE_BYTES)
        cursor_fail(record);
    return cursor_ok(record);
}

struct record_value record_find(struct cursor record, uint32_t tag)
{
    struct record_value found = {.is_number = true, .bytes = cursor_over(NULL, 0)};
    for (struct record_value value; record_next(&record, &value);)
        if (value.tag == tag)
            found = value;
    return found;
}

static bool get_number(const struct field *field, uint64_t number, char *member)
{
    if ((field->limit && number >= field->limit) ||
        (field->size < sizeof number && number >> 8 * field->size))
        return false;
    memcpy(member, &number, field->size);
    return true;
}

static bool get_field(const struct field *field, struct record_value *value, char *member,
                      struct arena *arena)
{
    if (value->is_number || field->kind == FIELD_NUMBER)
        return value->is_number && field->kind == FIELD_NUMBER && get_number(field, value->number, member);
    if (field->kind == FIELD_STRING) {
        const char *text = cursor_copy(&value->bytes, arena);
        memcpy(member, &text, sizeof text);
        return text;
    }
    if (field->kind == FIELD_CHARS) {
        memset(member, 0, field->size);
        memcpy(member, value->bytes.bytes, MIN(value->bytes.size, field->size - 1));
        return true;
    }
    for (size_t done = 0; done < field->size && cursor_left(&value->bytes); done += sizeof(uint64_t)) {
        const uint64_t word = cursor_uleb(&value->bytes);
        memcpy(member + done, &word, sizeof word);
    }
    return cursor_ok(&value->bytes);
}

bool record_get_fields(struct cursor record, const struct field *fields, void *object, struct arena *arena)
{
    for (struct record_value value; record_next(&record, &value);) {
        const struct field *field = fields;
        while (field->tag && field->tag != value.tag)
            field++;
        if (field->tag && !get_field(field, &value, (char *)object + field->offset, arena))
            return false;
    }
    return cursor_ok(&record);
}
