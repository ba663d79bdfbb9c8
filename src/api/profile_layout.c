#include "api/profile_layout.h"

#include "base/clock.h"
#include "module/module.h"
#include "runtime/jit.h"
#include "unwind/unwind.h"

/* Linkers put the build ID just after the program headers. */
#define FINGERPRINT_BYTES 1024

/* Reading the mappings may take one part in so many of the time. */
#define ROUTINE_TIME_PARTS 50
#define DOUBTFUL_TIME_PARTS 10

/* For so long after code has been unloaded, more of that is expected. */
#define RESTLESS_NS (10 * NS_PER_SECOND)

/* Libraries that are loaded for some work hardly come and go in less. */
#define QUICK_SAMPLE_NS (2 * NS_PER_MS)

/* Code that often goes during a sample will at times be back by its end. */
#define CHURNING_SHARE 0.02
#define FIRST_CHURN_SHARE 0.1 /* assumed until samples tell */
#define CHURN_MEMORY_SAMPLES 16

struct file_key {
    uint64_t start;
    uint64_t device;
    uint64_t inode;
};

struct fingerprint {
    uint64_t look; /* in which it was last checked */
    bool is_mapped;
    bool has_been_unloaded;
    uint8_t bytes[FINGERPRINT_BYTES];
};

/* In rising order of urgency. */
enum doubt { DOUBT_NONE, DOUBT_ODD_WALK, DOUBT_UNKNOWN_FILE, DOUBT_NO_CODE };

struct layout_watch layout_watch_start(struct target *target)
{
    return (struct layout_watch){.target = target, .version = target->snapshot->layout_version};
}

void layout_watch_free(struct layout_watch *watch)
{
    table_free(&watch->files);
}

bool layout_watch_is_restless(const struct layout_watch *watch)
{
    return watch->unloaded_ns && clock_now_ns() - watch->unloaded_ns < RESTLESS_NS;
}

static bool is_churning(const struct layout_watch *watch)
{
    return watch->churn > CHURNING_SHARE && layout_watch_is_restless(watch);
}

/* Code that has just been mapped cannot run without a page fault. */
static bool may_have_come_and_gone(const struct layout_watch *watch)
{
    return watch->met_restless_file && layout_watch_is_restless(watch) &&
           live_read_totals(watch->target->snapshot->pid).page_faults != watch->page_faults;
}

bool layout_watch_was_slow(const struct layout_watch *watch)
{
    return clock_now_ns() - watch->prepared_ns > QUICK_SAMPLE_NS && may_have_come_and_gone(watch);
}

static void note_unloaded(struct layout_watch *watch, struct fingerprint *fingerprint)
{
    if (!TAKE_AND_SET(fingerprint->has_been_unloaded, true))
        watch->churn = MAX(watch->churn, FIRST_CHURN_SHARE);
    watch->unloaded_ns = clock_now_ns();
}

static void read_mappings(struct layout_watch *watch)
{
    struct snapshot *snapshot = watch->target->snapshot;
    const uint64_t before_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID);
    /* This fails when the process is on its way out, which live_check() will tell. */
    snapstack_error_free(live_refresh_mappings(snapshot));
    watch->cost_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID) - before_ns;
    watch->read_ns = clock_now_ns();

    TABLE_FOR_EACH (struct fingerprint, fingerprint, &watch->files) {
        const struct file_key *key = table_key(fingerprint);
        const struct mapping *mapping = snapshot_find_mapping(snapshot, key->start);
        const bool is_mapped = mapping && mapping->device == key->device && mapping->inode == key->inode;
        if (TAKE_AND_SET(fingerprint->is_mapped, is_mapped) && !is_mapped)
            note_unloaded(watch, fingerprint);
    }
}

static bool can_afford_mappings(const struct layout_watch *watch, uint64_t last_ns, uint64_t time_parts)
{
    return clock_now_ns() - last_ns >= watch->cost_ns * time_parts;
}

/* Takes a file's fingerprint anew, and says whether it has changed. The mappings do not show that of a file
 * that was rewritten in place, or whose inode number was used again. */
static bool is_replaced(struct layout_watch *watch, struct fingerprint *fingerprint)
{
    const struct file_key *key = table_key(fingerprint);
    uint8_t bytes[FINGERPRINT_BYTES] = {0};
    snapshot_read_fresh(watch->target->snapshot, key->start, bytes, sizeof bytes);
    const bool has_changed = fingerprint->look && memcmp(bytes, fingerprint->bytes, sizeof bytes) != 0;
    memcpy(fingerprint->bytes, bytes, sizeof bytes);
    if (has_changed) {
        watch->target->snapshot->layout_version++;
        note_unloaded(watch, fingerprint);
    }
    return has_changed;
}

void layout_watch_prepare(struct layout_watch *watch)
{
    watch->prepared_ns = clock_now_ns();
    watch->met_restless_file = false;
    /* Code that was swapped out before a sample and back in just after it would pass the later check. */
    if (layout_watch_is_restless(watch)) {
        watch->page_faults = live_read_totals(watch->target->snapshot->pid).page_faults;
        if (is_churning(watch) || can_afford_mappings(watch, watch->read_ns, DOUBTFUL_TIME_PARTS))
            read_mappings(watch);
        bool has_changed = false;
        TABLE_FOR_EACH (struct fingerprint, fingerprint, &watch->files)
            has_changed |= fingerprint->is_mapped && is_replaced(watch, fingerprint);
        if (has_changed)
            read_mappings(watch);
    }
    watch->version = watch->target->snapshot->layout_version;
}

/* The mapping of the start of the same file, or the nearest to it. */
static const struct mapping *first_of_file(const struct snapshot *snapshot, const struct mapping *mapping)
{
    const struct mapping *first = mapping;
    for (const struct mapping *at = mapping; first->offset != 0 && at > snapshot->mappings.items;) {
        if (mapping_has_file(--at) && at->inode != mapping->inode)
            break;
        if (at->inode == mapping->inode)
            first = at;
    }
    return first;
}

static enum doubt check_mapping(struct layout_watch *watch, const struct mapping *mapping)
{
    if (!mapping || !(mapping->flags & MAPPING_EXEC))
        return DOUBT_NO_CODE;
    if (!mapping_has_file(mapping))
        return DOUBT_NONE;
    const struct mapping *first = first_of_file(watch->target->snapshot, mapping);
    /* Runtimes map generated code from files too. Its first bytes change, and prove nothing. */
    if (first->flags & (MAPPING_SHARED | MAPPING_WRITE))
        return DOUBT_NONE;

    const struct file_key key = {first->start, first->device, first->inode};
    struct fingerprint *fingerprint =
        table_intern(&watch->files, &key, sizeof key, sizeof *fingerprint, NULL);
    if (!fingerprint)
        return DOUBT_UNKNOWN_FILE;
    if (fingerprint->look == watch->look)
        return DOUBT_NONE;
    const bool is_known = !is_replaced(watch, fingerprint) && fingerprint->look;
    fingerprint->look = watch->look;
    fingerprint->is_mapped = true;
    watch->met_restless_file |= fingerprint->has_been_unloaded;
    return is_known ? DOUBT_NONE : DOUBT_UNKNOWN_FILE;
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
        const enum doubt of_mapping = check_mapping(watch, mapping);
        doubt = MAX(doubt, of_mapping);
    }
    return doubt;
}

/* Whether the stacks that have just been walked were in the code that the snapshot knew of. */
static bool check_files(struct layout_watch *watch)
{
    struct snapshot *snapshot = watch->target->snapshot;
    const uint64_t unloaded_before_ns = watch->unloaded_ns;
    enum doubt doubt = DOUBT_NONE;
    watch->look++;
    VECTOR_FOR_EACH (thread, &snapshot->threads) {
        const enum doubt of_thread =
            (*thread)->has_moved ? check_stack(watch, &(*thread)->stack) : DOUBT_NONE;
        doubt = MAX(doubt, of_thread);
    }
    const bool follows_odd_walks =
        layout_watch_is_restless(watch) || can_afford_mappings(watch, watch->doubted_ns, DOUBTFUL_TIME_PARTS);
    if (doubt >= (follows_odd_walks ? DOUBT_ODD_WALK : DOUBT_UNKNOWN_FILE)) {
        read_mappings(watch);
        watch->doubted_ns = watch->read_ns;
    } else if (can_afford_mappings(watch, watch->read_ns, ROUTINE_TIME_PARTS)) {
        read_mappings(watch);
    }
    const bool has_changed = snapshot->layout_version != watch->version;
    /* The code may have come and gone again. */
    if (doubt == DOUBT_NO_CODE && !has_changed && !layout_watch_is_restless(watch))
        watch->unloaded_ns = clock_now_ns();
    const bool has_lost_code = watch->unloaded_ns != unloaded_before_ns;
    if (watch->met_restless_file)
        watch->churn += (has_lost_code - watch->churn) / CHURN_MEMORY_SAMPLES;
    return !has_lost_code && (!has_changed || doubt == DOUBT_NONE) &&
           !(is_churning(watch) && may_have_come_and_gone(watch));
}

static struct snapstack_error *walk_moved(struct target *target)
{
    snapshot_forget_memory(target->snapshot);
    VECTOR_FOR_EACH (thread, &target->snapshot->threads)
        if ((*thread)->has_moved)
            TRY(unwind_thread(target->unwinder, *thread));
    return NULL;
}

struct generated_frame {
    uint64_t addr;
    const char *name;
};

/* Takes in the runtime's news of generated code. It announces code before it runs it, so a name for code that
 * had none applies to the sample. One that replaces another leaves it open which of the two was running. */
static struct snapstack_error *follow_generated_code(struct layout_watch *watch, bool *is_certain)
{
    struct target *target = watch->target;
    CLEANUP(vector_free) VECTOR(struct generated_frame) named = {0};
    struct jit_symbol symbol;
    VECTOR_FOR_EACH (thread, &target->snapshot->threads) {
        for (size_t i = 0; (*thread)->has_moved && i < (*thread)->stack.frames.count; i++) {
            const uint64_t addr = frame_lookup_addr(&(*thread)->stack.frames.items[i]);
            if (!module_find(target->modules, addr) && jit_find(target->jit, addr, &symbol) &&
                !VECTOR_PUSH(&named, (struct generated_frame){addr, symbol.name}))
                return error_no_memory();
        }
    }
    *is_certain = true;
    if (!jit_refresh(target->jit))
        return NULL;
    target->snapshot->layout_version++;
    watch->version++;
    VECTOR_FOR_EACH (frame, &named)
        *is_certain &= jit_find(target->jit, frame->addr, &symbol) && strcmp(symbol.name, frame->name) == 0;
    return *is_certain ? walk_moved(target) : NULL;
}

struct snapstack_error *layout_watch_walk(struct layout_watch *watch, bool *is_certain)
{
    TRY(walk_moved(watch->target));
    TRY(follow_generated_code(watch, is_certain));
    *is_certain = *is_certain && check_files(watch);
    return NULL;
}
