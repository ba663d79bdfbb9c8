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

struct listing {
    struct snapshot *snapshot;
    int proc_fd;
    struct mapping_usage *usage; /* where the fields that follow belong */
};

static struct snapstack_error *parse_heading(struct listing *listing, struct cursor line)
{
    struct snapshot *snapshot = listing->snapshot;
    struct mapping *mapping;
    TRY(maps_add_line(snapshot, listing->proc_fd, line, &snapshot->mappings, &mapping));
    if (!mapping)
        return NULL;
    mapping->usage = listing->usage = ARENA_NEW(&snapshot->arena, struct mapping_usage);
    return mapping->usage ? NULL : error_no_memory();
}

static struct snapstack_error *parse_lines(struct listing *listing, struct cursor text)
{
    while (cursor_left(&text)) {
        const struct cursor line = cursor_until(&text, '\n');
        const bool is_field = line.size && line.bytes[0] >= 'A' && line.bytes[0] <= 'Z';
        if (!is_field)
            TRY(parse_heading(listing, line));
        else if (listing->usage)
            parse_field(line, listing->usage);
    }
    return NULL;
}

struct snapstack_error *smaps_read(struct snapshot *snapshot, int proc_fd, int fd)
{
    CLEANUP(vector_free) byte_vector text = {0};
    struct listing listing = {snapshot, proc_fd};
    while (VECTOR_RESERVE(&text, READ_BYTES)) {
        const ssize_t got = TEMP_FAILURE_RETRY(read(fd, text.items + text.count, READ_BYTES));
        if (got < 0)
            return error_errno(errno, "cannot read /proc/%d/smaps", snapshot->pid);
        if (got == 0)
            return parse_lines(&listing, cursor_over(text.items, text.count));
        const uint8_t *last_newline = memrchr(text.items + text.count, '\n', (size_t)got);
        text.count += (size_t)got;
        if (!last_newline)
            continue;
        const size_t whole_bytes = (size_t)(last_newline + 1 - text.items);
        TRY(parse_lines(&listing, cursor_over(text.items, whole_bytes)));
        text.count -= whole_bytes;
        memmove(text.items, last_newline + 1, text.count);
    }
    return error_no_memory();
}
