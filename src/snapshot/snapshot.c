#include "snapshot/snapshot.h"

/* Enough to read, and a bound on what a hostile input can make us compare and print. */
#define MOST_NOTES 100

struct snapshot *snapshot_new(enum snapshot_origin origin)
{
    struct snapshot *snapshot = malloc(sizeof *snapshot);
    if (!snapshot)
        return NULL;
    *snapshot = (struct snapshot){
        .origin = origin,
        .page_bytes = 4 * KIB,
        .name = "",
        .command = "",
        .auxv = cursor_over(NULL, 0),
    };
    /* Every byte of UNKNOWN_AMOUNT is 0xff. */
    memset(&snapshot->usage, 0xff, sizeof snapshot->usage);
    return snapshot;
}

void snapshot_free(struct snapshot *snapshot)
{
    if (!snapshot)
        return;
    if (snapshot->reader)
        snapshot->reader->ops->free(snapshot->reader);
    VECTOR_FOR_EACH (thread, &snapshot->threads)
        thread_free(*thread);
    vector_free(&snapshot->threads);
    vector_free(&snapshot->mappings);
    vector_free(&snapshot->modules);
    vector_free(&snapshot->notes);
    table_free(&snapshot->pages);
    table_free(&snapshot->mapping_names);
    arena_free(&snapshot->arena);
    free(snapshot);
}

struct thread *snapshot_add_thread(struct snapshot *snapshot, pid_t tid)
{
    struct thread *thread = thread_new(tid);
    if (thread && VECTOR_PUSH(&snapshot->threads, thread))
        return thread;
    thread_free(thread);
    return NULL;
}

static uint64_t thread_rank(const struct snapshot *snapshot, pid_t tid)
{
    return tid == snapshot->pid ? 0 : (uint64_t)(uint32_t)tid + 1;
}

static int compare_threads(const void *left, const void *right, void *snapshot)
{
    const struct thread *const *a = left, *const *b = right;
    return compare_u64(thread_rank(snapshot, (*a)->tid), thread_rank(snapshot, (*b)->tid));
}

void snapshot_sort_threads(struct snapshot *snapshot)
{
    if (snapshot->threads.count)
        qsort_r(snapshot->threads.items, snapshot->threads.count, sizeof(struct thread *), compare_threads,
                snapshot);
}

struct thread *snapshot_find_thread(const struct snapshot *snapshot, pid_t tid)
{
    for (size_t low = 0, high = snapshot->threads.count; low < high;) {
        const size_t middle = low + (high - low) / 2;
        struct thread *thread = snapshot->threads.items[middle];
        if (thread->tid == tid)
            return thread;
        if (thread_rank(snapshot, thread->tid) < thread_rank(snapshot, tid))
            low = middle + 1;
        else
            high = middle;
    }
    return NULL;
}

bool snapshot_is_only_a_stack(const struct snapshot *snapshot, const struct mapping *mapping)
{
    if (strcmp(mapping->name, "[stack]") == 0)
        return true;
    if (mapping == snapshot->mappings.items)
        return false;
    /* gdb's cores mark a guard as readable. */
    const uint32_t access =
        MAPPING_WRITE | MAPPING_EXEC | (snapshot->origin == SNAPSHOT_LIVE ? MAPPING_READ : 0);
    const struct mapping *guard = mapping - 1;
    return guard->end == mapping->start && !mapping_has_file(guard) && !(guard->flags & access) &&
           mapping_size(guard) <= MAPPING_MOST_GUARD_BYTES;
}

uint64_t snapshot_auxv(const struct snapshot *snapshot, uint64_t type)
{
    for (struct cursor entries = snapshot->auxv; cursor_left(&entries);) {
        const uint64_t entry_type = cursor_word(&entries, snapshot->arch->word_bytes);
        const uint64_t value = cursor_word(&entries, snapshot->arch->word_bytes);
        if (entry_type == type)
            return value;
    }
    return 0;
}

static bool has_note(const struct snapshot *snapshot, const char *text)
{
    VECTOR_FOR_EACH (note, &snapshot->notes)
        if (strcmp(*note, text) == 0)
            return true;
    return false;
}

void snapshot_drop_note(struct snapshot *snapshot, const char *text)
{
    size_t kept = 0;
    VECTOR_FOR_EACH (note, &snapshot->notes)
        if (strcmp(*note, text) != 0)
            snapshot->notes.items[kept++] = *note;
    snapshot->notes.count = kept;
}

void snapshot_note(struct snapshot *snapshot, const char *format, ...)
{
    if (snapshot->notes.count >= MOST_NOTES)
        return;
    CLEANUP(arena_free) struct arena scratch = {0};
    const char *text = ARENA_PRINT_ARGUMENTS(&scratch, format);
    if (text && !has_note(snapshot, text) && (text = arena_strdup(&snapshot->arena, text)))
        (void)VECTOR_PUSH(&snapshot->notes, text);
}
