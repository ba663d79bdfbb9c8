/* A hash table from bytes to fixed-size values. A zeroed table is empty. Keys are copied and compared byte
 * by byte, so a struct used as a key must have no padding. Values never move. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "base/arena.h"

struct table {
    struct table_entry *entries;
    struct arena arena; /* holds keys and values; what else ends with the table may live here too */
};

/* The key's value, or NULL. */
void *table_find(const struct table *table, const void *key, size_t key_bytes);

/* The key's value, added as value_bytes zeros if the key is new. NULL when memory runs out. is_new may be
 * NULL. */
void *table_intern(struct table *table, const void *key, size_t key_bytes, size_t value_bytes, bool *is_new);

size_t table_count(const struct table *table);

/* The table's copy of a value's key, aligned like the value. */
const void *table_key(const void *value);

/* Values in the order in which they were added: the first for NULL, and NULL after the last. */
void *table_next(const struct table *table, const void *value);
#define TABLE_FOR_EACH(type, value, table)                                                                   \
    for (type *value = table_next(table, NULL); (value); /* NOLINT(bugprone-macro-parentheses) */            \
         (value) = table_next(table, value))

/* Leaves the table empty and usable. */
void table_free(struct table *table);
