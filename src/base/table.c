#include "base/table.h"

#include <stdint.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

#define HASH_NONFATAL_OOM 1
#define HASH_FUNCTION(key, key_bytes, hash) ((hash) = (unsigned)XXH3_64bits(key, key_bytes))
#include <uthash.h>

struct table_entry {
    UT_hash_handle hh;
    uint64_t value[];
};

static const struct table_entry *entry_of(const void *value)
{
    return (const void *)((const char *)value - offsetof(struct table_entry, value));
}

void *table_find(const struct table *table, const void *key, size_t key_bytes)
{
    struct table_entry *entry;
    HASH_FIND(hh, table->entries, key, key_bytes, entry);
    return entry ? entry->value : NULL;
}

static void *add(struct table *table, const void *key, size_t key_bytes, size_t value_bytes)
{
    struct table_entry *entry = arena_alloc(&table->arena, 1, sizeof *entry + value_bytes);
    const void *own_key = arena_copy(&table->arena, key, key_bytes);
    if (!entry || !own_key)
        return NULL;
    HASH_ADD_KEYPTR(hh, table->entries, own_key, key_bytes, entry);
    return entry->hh.tbl ? entry->value : NULL;
}

void *table_intern(struct table *table, const void *key, size_t key_bytes, size_t value_bytes, bool *is_new)
{
    void *value = table_find(table, key, key_bytes);
    if (is_new)
        *is_new = !value;
    return value ? value : add(table, key, key_bytes, value_bytes);
}

size_t table_count(const struct table *table)
{
    return HASH_COUNT(table->entries);
}

const void *table_key(const void *value)
{
    return entry_of(value)->hh.key;
}

void *table_next(const struct table *table, const void *value)
{
    struct table_entry *entry = value ? entry_of(value)->hh.next : table->entries;
    return entry ? entry->value : NULL;
}

void table_free(struct table *table)
{
    HASH_CLEAR(hh, table->entries);
    arena_free(&table->arena);
}
