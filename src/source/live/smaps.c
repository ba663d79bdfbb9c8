#include "source/live/smaps.h"

#include "base/file.h"
#include "source/live/maps.h"

/* The kernel gives about a page for each read, and more only for a long path. */
#define READ_BYTES (16 * KIB)

struct field {
    const char *key;
    size_t key_bytes;
    size_t offset; /* of the sum that it is part of */
};

#define FIELD(key, member)                                                                                   \
    {                                                                                                        \
        key, sizeof(key) - 1, offsetof(struct mapping_usage, member)                                         \
    }

static const struct field fields[] = {
    FIELD("Rss", rss_bytes),
    FIELD("Pss", pss_bytes),
    FIELD("Shared_Dirty", dirty_bytes),
    FIELD("Private_Dirty", dirty_bytes),
    FIELD("Anonymous", anonymous_bytes),
    FIELD("Shared_Hugetlb", hugetlb_bytes),
    FIELD("Private_Hugetlb", hugetlb_bytes),
    FIELD("Swap", swap_bytes),
};

static const struct {
    char name[3];
    enum usage_flag flag;
} flags[] = {
    {"sh", USAGE_SHARED},       {"dd", USAGE_DONT_DUMP},  {"ht", USAGE_HUGETLB},   {"io", USAGE_DEVICE},
    {"hg", USAGE_PREFERS_HUGE}, {"nr", USAGE_NO_RESERVE}, {"dc", USAGE_DONT_FORK},
};

static void parse_flags(struct cursor words, struct mapping_usage *usage)
{
    while (cursor_left(&words)) {
        const struct cursor word = cursor_until(&words, ' ');
        for (size_t i = 0; word.size == 2 && i < ARRAY_COUNT(flags); i++)
            if (memcmp(word.bytes, flags[i].name, 2) == 0)
                usage->flags |= flags[i].flag;
    }
}

static void parse_field(struct cursor line, struct mapping_usage *usage)
{
    /* Most lines of most mappings add nothing. */
    static const char nothing[] = " 0 kB";
    if (line.size >= strlen(nothing) &&
        memcmp(line.bytes + line.size - strlen(nothing), nothing, strlen(nothing)) == 0)
        return;
    const struct cursor key = cursor_until(&line, ':');
    for (const struct field *field = fields; field < fields + ARRAY_COUNT(fields); field++) {
        if (key.size == field->key_bytes && memcmp(key.bytes, field->key, key.size) == 0) {
            *(uint64_t *)((char *)usage + field->offset) += cursor_decimal(&line) * KIB;
            return;
        }
    }
    if (cursor_equals(&key, "VmFlags"))
        parse_flags(line, usage);
}

/* Sets *usage to where the fields that follow belong, unless the line is no heading. */
static struct snapstack_error *parse_heading(struct cursor line, struct snapshot *snapshot,
                                             struct mapping_usage **usage)
{
    struct mapping mapping = {0};
    if (!maps_parse_line(line, &snapshot->arena, &mapping))
        return NULL;
    /* If the address space changes between two reads, the later account of a range is the truer. */
    __auto_type mappings = &snapshot->mappings;
    while (mappings->count && mappings->items[mappings->count - 1].start >= mapping.start)
        mappings->count--;
    if (mappings->count)
        mappings->items[mappings->count - 1].end =
            MIN(mappings->items[mappings->count - 1].end, mapping.start);
    if (mappings->count >= SNAPSHOT_MAX_MAPPINGS)
        return error_new(SNAPSTACK_ERR_LIMIT, "process %d has more mappings than the limit of %d",
                         snapshot->pid, SNAPSHOT_MAX_MAPPINGS);
    mapping.usage = *usage = ARENA_NEW(&snapshot->arena, struct mapping_usage);
    return mapping.usage && VECTOR_PUSH(mappings, mapping) ? NULL : error_no_memory();
}

static struct snapstack_error *parse_lines(struct cursor text, struct snapshot *snapshot,
                                           struct mapping_usage **usage)
{
    while (cursor_left(&text)) {
        const struct cursor line = cursor_until(&text, '\n');
        const bool is_field = line.size && line.bytes[0] >= 'A' && line.bytes[0] <= 'Z';
        if (!is_field)
            TRY(parse_heading(line, snapshot, usage));
        else if (*usage)
            parse_field(line, *usage);
    }
    return NULL;
}

struct snapstack_error *smaps_read(int fd, struct snapshot *snapshot)
{
    CLEANUP(vector_free) byte_vector text = {0};
    struct mapping_usage *usage = NULL;
    while (VECTOR_RESERVE(&text, READ_BYTES)) {
        const ssize_t got = TEMP_FAILURE_RETRY(read(fd, text.items + text.count, READ_BYTES));
        if (got < 0)
            return error_errno(errno, "cannot read /proc/%d/smaps", snapshot->pid);
        if (got == 0)
            return parse_lines(cursor_over(text.items, text.count), snapshot, &usage);
        const uint8_t *last_newline = memrchr(text.items + text.count, '\n', (size_t)got);
        text.count += (size_t)got;
        if (!last_newline)
            continue;
        const size_t whole_bytes = (size_t)(last_newline + 1 - text.items);
        TRY(parse_lines(cursor_over(text.items, whole_bytes), snapshot, &usage));
        text.count -= whole_bytes;
        memmove(text.items, last_newline + 1, text.count);
    }
    return error_no_memory();
}
