/* The size of the core that the kernel would write. */
#include <elf.h>

#include "analysis/memory_steps.h"

#define NOTE_HEADER_BYTES 20
#define PROCESS_NOTES_BYTES (136 + 128 + 4 * NOTE_HEADER_BYTES) /* process, signal, and four headers */
/* The kernel leaves the list of files out at this size, or if it reckons on it at 64 bytes a mapping. */
#define MOST_FILE_NOTE_BYTES (4 * MIB)

static uint64_t file_note_bytes(const struct snapshot *snapshot)
{
    const uint64_t word = snapshot->arch->word_bytes;
    uint64_t bytes = 2 * word;
    VECTOR_FOR_EACH (mapping, &snapshot->mappings)
        if (mapping_has_file(mapping))
            bytes += 3 * word + strlen(mapping->name) +
                     (mapping->flags & MAPPING_DELETED ? sizeof DELETED_ENDING : 1);
    return MAX(bytes, 64 * snapshot->mappings.count) < MOST_FILE_NOTE_BYTES ? bytes : 0;
}

/* All that comes before the memory. */
static uint64_t header_bytes(const struct snapshot *snapshot)
{
    const bool is_64 = snapshot->arch->word_bytes == 8;
    const uint64_t thread_bytes = snapshot->usage.core_thread_bytes;
    const uint64_t bytes =
        (is_64 ? sizeof(Elf64_Ehdr) : sizeof(Elf32_Ehdr)) +
        (snapshot->mappings.count + 1) * (is_64 ? sizeof(Elf64_Phdr) : sizeof(Elf32_Phdr)) +
        PROCESS_NOTES_BYTES + snapshot->auxv.size + file_note_bytes(snapshot) +
        memory_thread_count(snapshot) * (thread_bytes == UNKNOWN_AMOUNT ? 0 : thread_bytes);
    return align_up(bytes, snapshot->page_bytes);
}

static void add_mapping(struct core_forecast *forecast, struct snapshot *snapshot,
                        const struct mapping *mapping)
{
    const uint64_t bytes = filter_dump_bytes(snapshot, mapping, forecast->filter);
    const struct mapping_usage *usage = mapping->usage;
    forecast->file_bytes += bytes;
    /* Anonymous pages that were never touched become holes; those of a file are read in and written. */
    forecast->data_bytes += mapping->inode ? bytes : MIN(bytes, usage->rss_bytes + usage->swap_bytes);
    if (!bytes && !filter_dump_bytes(snapshot, mapping, FILTER_ALL))
        return;
    for (int bit = 0; bit < FILTER_BIT_COUNT; bit++) {
        const uint64_t other = filter_dump_bytes(snapshot, mapping, forecast->filter ^ 1U << bit);
        forecast->bit_bytes[bit] += MAX(bytes, other) - MIN(bytes, other);
    }
}

const struct core_forecast *memory_forecast_core(struct snapshot *snapshot, const uint32_t *filter)
{
    struct core_forecast *forecast = ARENA_NEW(&snapshot->arena, struct core_forecast);
    if (!forecast)
        return NULL;
    const uint64_t own = snapshot->usage.coredump_filter;
    forecast->filter = filter ? *filter : own <= FILTER_ALL ? (uint32_t)own : FILTER_DEFAULT;
    forecast->filter_is_own = forecast->filter == own;
    forecast->file_bytes = forecast->data_bytes = header_bytes(snapshot);
    VECTOR_FOR_EACH (mapping, &snapshot->mappings)
        add_mapping(forecast, snapshot, mapping);
    return forecast;
}
