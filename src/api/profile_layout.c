#include "api/profile_layout.h"

#include "base/clock.h"
#include "runtime/jit.h"

/* Linkers put the build ID just after the program headers. */
#define FINGERPRINT_BYTES 1024

/* Reading the mappings may take one part in so many of the time. */
#define ROUTINE_TIME_PARTS 50
#define DOUBTFUL_TIME_PARTS 10

/* For so long after a change, more are expected. */
#define RESTLESS_NS NS_PER_SECOND

struct file_key {
    uint64_t start;
    uint64_t device;
    uint64_t inode;
};

struct fingerprint {
    uint64_t look; /* in which it was last checked */
    uint8_t bytes[FINGERPRINT_BYTES];
};

/* In rising order of urgency. */
enum doubt { DOUBT_NONE, DOUBT_ODD_WALK, DOUBT_UNKNOWN_CODE };

struct layout_watch layout_watch_start(struct target *target)
{
    return (struct layout_watch){.target = target, .version = target->snapshot->layout_version};
}

void layout_watch_free(struct layout_watch *watch)
{
    table_free(&watch->files);
}

static void read_mappings(struct layout_watch *watch)
{
    const uint64_t before_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID);
    /* This fails when the process is on its way out, which live_check() will tell. */
    snapstack_error_free(live_refresh_mappings(watch->target->snapshot));
    watch->cost_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID) - before_ns;
    watch->read_ns = clock_now_ns();
}

static bool can_afford_mappings(const struct layout_watch *watch, uint64_t time_parts)
{
    return clock_now_ns() - watch->read_ns >= watch->cost_ns * time_parts;
}

/* Takes a file's fingerprint anew, and says whether it has changed. */
static bool retake_fingerprint(struct snapshot *snapshot, struct fingerprint *fingerprint)
{
    const struct file_key *key = table_key(fingerprint);
    uint8_t bytes[FINGERPRINT_BYTES] = {0};
    snapshot_read_fresh(snapshot, key->start, bytes, sizeof bytes);
    const bool has_changed = memcmp(bytes, fingerprint->bytes, sizeof bytes) != 0;
    memcpy(fingerprint->bytes, bytes, sizeof bytes);
    return has_changed;
}

static bool is_mapped(const struct snapshot *snapshot, const struct file_key *key)
{
    const struct mapping *mapping = snapshot_find_mapping(snapshot, key->start);
    return mapping && mapping->device == key->device && mapping->inode == key->inode;
}

void layout_watch_prepare(struct layout_watch *watch)
{
    struct snapshot *snapshot = watch->target->snapshot;
    /* Code that was swapped out before a sample and back in just after it would pass the later check. */
    if (watch->changed_ns && clock_now_ns() - watch->changed_ns < RESTLESS_NS) {
        if (can_afford_mappings(watch, DOUBTFUL_TIME_PARTS))
            read_mappings(watch);
        bool has_changed = false;
        TABLE_FOR_EACH (struct fingerprint, fingerprint, &watch->files)
            has_changed |=
                is_mapped(snapshot, table_key(fingerprint)) && retake_fingerprint(snapshot, fingerprint);
        if (has_changed) {
            read_mappings(watch);
            snapshot->layout_version++;
        }
        if (snapshot->layout_version != watch->version)
            watch->changed_ns = clock_now_ns();
    }
    watch->version = snapshot->layout_version;
}

static enum doubt check_file(struct layout_watch *watch, const struct mapping *mapping)
{
    struct snapshot *snapshot = watch->target->snapshot;
    const struct mapping *first = mapping;
    for (const struct mapping *at = mapping; first->offset != 0 && at > snapshot->mappings.items;) {
        if (mapping_has_file(--at) && at->inode != mapping->inode)
            break;
        if (at->inode == mapping->inode)
            first = at;
    }
    /* Runtimes map generated code from files too. Its first bytes change, and prove nothing. */
    if (first->flags & (MAPPING_SHARED | MAPPING_WRITE))
        return DOUBT_NONE;

    const struct file_key key = {first->start, first->device, first->inode};
    bool is_new;
    struct fingerprint *fingerprint =
        table_intern(&watch->files, &key, sizeof key, sizeof *fingerprint, &is_new);
    if (!fingerprint)
        return DOUBT_UNKNOWN_CODE;
    if (TAKE_AND_SET(fingerprint->look, watch->look) == watch->look ||
        !retake_fingerprint(snapshot, fingerprint))
        return DOUBT_NONE;
    /* The mappings do not show a file that was rewritten in place, or whose inode number was used again. */
    if (!is_new)
        snapshot->layout_version++;
    return DOUBT_UNKNOWN_CODE;
}

static enum doubt check_stack(struct layout_watch *watch, const struct stack *stack)
{
    const bool was_walked = stack->end != STACK_END_NOT_TAKEN;
    enum doubt doubt = was_walked && stack->end != STACK_END_COMPLETE ? DOUBT_ODD_WALK : DOUBT_NONE;
    const struct mapping *mapping = NULL;
    VECTOR_FOR_EACH (frame, &stack->frames) {
        /* The walk may have stepped over frames in code that it did not know. */
        if (frame->method == FRAME_SCAN)
            doubt = MAX(doubt, DOUBT_ODD_WALK);
        const uint64_t addr = frame_lookup_addr(frame);
        if (mapping && addr >= mapping->start && addr < mapping->end)
            continue;
        mapping = snapshot_find_mapping(watch->target->snapshot, addr);
        const enum doubt of_frame = !mapping || !(mapping->flags & MAPPING_EXEC) ? DOUBT_UNKNOWN_CODE
                                    : mapping_has_file(mapping)                  ? check_file(watch, mapping)
                                                                                 : DOUBT_NONE;
        doubt = MAX(doubt, of_frame);
    }
    return doubt;
}

struct snapstack_error *layout_watch_walk(struct layout_watch *watch, bool *is_certain)
{
    struct snapshot *snapshot = watch->target->snapshot;
    /* A runtime announces code before it runs it, so news that comes after the sample still applies. */
    if (jit_refresh(watch->target->jit)) {
        snapshot->layout_version++;
        watch->version++;
    }
    snapshot_forget_memory(snapshot);
    TRY(target_walk(watch->target));

    watch->look++;
    enum doubt doubt = DOUBT_NONE;
    VECTOR_FOR_EACH (thread, &snapshot->threads) {
        const enum doubt of_thread =
            (*thread)->has_moved ? check_stack(watch, &(*thread)->stack) : DOUBT_NONE;
        doubt = MAX(doubt, of_thread);
    }
    if (doubt == DOUBT_UNKNOWN_CODE ||
        can_afford_mappings(watch, doubt == DOUBT_NONE ? ROUTINE_TIME_PARTS : DOUBTFUL_TIME_PARTS))
        read_mappings(watch);

    *is_certain = snapshot->layout_version == watch->version;
    if (!*is_certain)
        watch->changed_ns = clock_now_ns();
    return NULL;
}
