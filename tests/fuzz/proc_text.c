/* The text of a thread's files in /proc, and lines of maps. A target chooses its names. */
#include "source/live/maps.h"
#include "source/live/task.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    const struct cursor text = cursor_over(bytes, size);
    struct task_position position;
    task_parse_position(text, &position);
    struct task_stat stat;
    if (task_parse_stat(text, &stat) && !memchr(stat.name, '\0', sizeof stat.name))
        abort();
    uint64_t number;
    task_parse_status_number(&text, "NSpid:", &number);

    CLEANUP(snapshot_freep) struct snapshot *snapshot = snapshot_new(SNAPSHOT_LIVE);
    struct mapping *mapping;
    if (!snapshot || maps_add_line(snapshot, -1, text, &snapshot->mappings, &mapping) ||
        (mapping && (mapping->start >= mapping->end || strlen(mapping->name) > size)))
        abort();
    return 0;
}
