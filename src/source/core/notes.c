/* The notes of a core: threads, the process, its signal and its files. Layouts are from sys/procfs.h. */
#include <libdeflate.h>
#include <signal.h>

#include "base/clock.h"
#include "base/units.h"
#include "source/core/file.h"
#include "source/core/saved.h"

#define NOTE_HEADER_BYTES 12
/* Enough for the notes that we read of one thread, and little of the vector registers that follow them. */
#define READ_AHEAD_BYTES KIB
#define MOST_OWNER_BYTES 64

struct note_walk {
    struct core *core;
    struct snapshot *snapshot;
    struct thread *thread; /* that of the last NT_PRSTATUS, which the notes after it are about */
    byte_vector window;    /* some of the file */
    uint64_t window_offset;
};

static uint64_t read_timeval_ns(struct cursor *data, size_t word_bytes)
{
    const uint64_t seconds = cursor_word(data, word_bytes);
    return seconds * NS_PER_SECOND + cursor_word(data, word_bytes) * NS_PER_US;
}

static struct snapstack_error *read_status(struct note_walk *walk, struct cursor *data)
{
    struct snapshot *snapshot = walk->snapshot;
    const size_t word_bytes = snapshot->arch->word_bytes;
    cursor_seek(data, 12);
    const int signal = cursor_u16(data);
    cursor_seek(data, 16 + 2 * word_bytes);
    const pid_t tid = (pid_t)cursor_u32(data);
    cursor_take(data, 12); /* parent, group, session */
    uint64_t cpu_time_ns = read_timeval_ns(data, word_bytes);
    cpu_time_ns += read_timeval_ns(data, word_bytes);
    cursor_take(data, 4 * word_bytes); /* times of children */
    walk->thread = NULL;
    if (cursor_left(data) < snapshot->arch->regset_words * word_bytes) {
        cursor_fail(data);
        return NULL;
    }
    if (snapshot->threads.count == SNAPSHOT_MAX_THREADS)
        return error_new(SNAPSTACK_ERR_LIMIT, "%s has more than %s threads, which is the limit",
                         walk->core->input.name, units_count(SNAPSHOT_MAX_THREADS).text);
    struct thread *thread = walk->thread = snapshot_add_thread(snapshot, tid);
    if (!thread)
        return error_no_memory();
    arch_read_regset(snapshot->arch, data, &thread->registers, &thread->call, &thread->thread_pointer);
    /* qemu repeats the result register in place of a call's number. A call under way has no such result. */
    if (thread->call.number == thread->registers.values[snapshot->arch->syscall_result])
        thread->call = (struct system_call){0};
    /* gcore and qemu leave the times at zero. */
    if (cpu_time_ns)
        thread->cpu_time_ns = cpu_time_ns;
    /* A debugger records whatever stopped the process, fatal or not. */
    if (snapshot->threads.count == 1 && fatal_signal_name(signal))
        snapshot->signal = (struct fatal_signal){.number = signal, .tid = tid};
    return NULL;
}

static const char *read_text(struct cursor *data, size_t size, struct arena *arena)
{
    struct cursor field = cursor_slice(data, size);
    struct cursor text = cursor_until(&field, '\0');
    /* The kernel turns NULs into spaces: the one after the last argument, and those after a title. */
    while (text.size && text.bytes[text.size - 1] == ' ')
        text.size--;
    return cursor_copy(&text, arena);
}

static struct snapstack_error *read_process(struct note_walk *walk, struct cursor *data)
{
    struct snapshot *snapshot = walk->snapshot;
    const size_t word_bytes = snapshot->arch->word_bytes;
    const size_t id_bytes = word_bytes / 2;
    cursor_seek(data, 2 * word_bytes);
    snapshot->uid = (uid_t)cursor_word(data, id_bytes);
    cursor_take(data, id_bytes); /* gid */
    snapshot->pid = snapshot->inner_pid = (pid_t)cursor_u32(data);
    cursor_take(data, 12); /* parent, group, session */
    snapshot->name = read_text(data, 16, &snapshot->arena);
    snapshot->command = read_text(data, 80, &snapshot->arena);
    return snapshot->name && snapshot->command ? NULL : error_no_memory();
}

static struct snapstack_error *read_signal(struct note_walk *walk, struct cursor *data)
{
    struct fatal_signal *signal = &walk->snapshot->signal;
    const size_t word_bytes = walk->snapshot->arch->word_bytes;
    const int number = (int)cursor_u32(data);
    cursor_u32(data); /* errno */
    const int code = (int)cursor_u32(data);
    cursor_align(data, word_bytes);
    const uint64_t detail = cursor_word(data, word_bytes);
    /* gcore writes one for each thread. */
    if (!cursor_ok(data) || !number || number != signal->number || walk->snapshot->threads.count != 1)
        return NULL;
    signal->has_info = true;
    signal->code = code;
    if (code > 0)
        signal->address = detail;
    else if (code != SI_TIMER && code != SI_SIGIO)
        signal->sender_pid = (pid_t)(uint32_t)detail;
    return NULL;
}

static struct snapstack_error *read_auxv(struct note_walk *walk, struct cursor *data)
{
    const size_t size = MIN(cursor_left(data), 4 * KIB);
    const void *copy = arena_copy(&walk->snapshot->arena, cursor_here(data), size);
    walk->snapshot->auxv = cursor_over(copy, size);
    return copy || !size ? NULL : error_no_memory();
}

static bool name_file(struct mapping *file, const char *path, struct arena *arena)
{
    struct cursor name = cursor_over(path, strlen(path));
    file->flags |= mapping_drop_deleted_ending(&name) ? MAPPING_DELETED : 0;
    file->name = cursor_copy(&name, arena);
    return file->name;
}

static struct snapstack_error *read_files(struct note_walk *walk, struct cursor *data)
{
    const size_t word_bytes = walk->snapshot->arch->word_bytes;
    const uint64_t count = cursor_word(data, word_bytes);
    const uint64_t unit_bytes = cursor_word(data, word_bytes);
    if (count + walk->core->files.count > SNAPSHOT_MAX_MAPPINGS || count > SNAPSHOT_MAX_MAPPINGS)
        cursor_fail(data);
    struct cursor ranges = cursor_slice(data, count * 3 * word_bytes);
    while (cursor_left(&ranges)) {
        struct mapping file = {.start = cursor_word(&ranges, word_bytes)};
        file.end = cursor_word(&ranges, word_bytes);
        file.offset = cursor_word(&ranges, word_bytes) * unit_bytes;
        const char *path = cursor_string(data);
        if (!cursor_ok(data))
            break;
        if (!name_file(&file, path, &walk->snapshot->arena) || !VECTOR_PUSH(&walk->core->files, file))
            return error_no_memory();
    }
    return NULL;
}

static struct snapstack_error *read_i386_tls(struct note_walk *walk, struct cursor *data)
{
    /* Entries of struct user_desc; libc uses the first that is free. */
    while (walk->thread && !walk->thread->thread_pointer && cursor_left(data)) {
        cursor_u32(data); /* entry number */
        walk->thread->thread_pointer = cursor_u32(data);
        cursor_u64(data); /* limit, flags */
    }
    return NULL;
}

static struct snapstack_error *read_arm_tls(struct note_walk *walk, struct cursor *data)
{
    if (walk->thread)
        walk->thread->thread_pointer = cursor_u64(data);
    return NULL;
}

static struct snapstack_error *read_pointer_auth_mask(struct note_walk *walk, struct cursor *data)
{
    cursor_u64(data); /* the mask for data */
    walk->snapshot->pointer_auth_mask = cursor_u64(data);
    return NULL;
}

static struct snapstack_error *read_version(struct note_walk *walk, struct cursor *data)
{
    const uint32_t version = cursor_u32(data);
    walk->core->is_saved = true;
    if (version <= SAVED_VERSION)
        return NULL;
    return error_new(
        SNAPSTACK_ERR_UNSUPPORTED,
        "%s is a snapshot of format version %u, and snapstack %s reads up to version %d: upgrade it",
        walk->core->input.name, version, SNAPSTACK_VERSION, SAVED_VERSION);
}

/* If it is damaged, the file is still a core, and is read as one. */
static struct snapstack_error *read_result(struct note_walk *walk, struct cursor *data)
{
    byte_vector *result = &walk->core->result;
    const uint32_t checksum = cursor_u32(data);
    const size_t size = cursor_left(data);
    if (!size || !walk->core->is_saved || checksum != libdeflate_crc32(0, cursor_here(data), size)) {
        cursor_fail(data);
        return NULL;
    }
    result->count = 0;
    return bytes_append(result, cursor_here(data), size) ? NULL : error_no_memory();
}

static const struct note_kind {
    const char *owner;
    uint32_t type;
    struct snapstack_error *(*read)(struct note_walk *walk, struct cursor *data);
} kinds[] = {
    {"CORE", NT_PRSTATUS, read_status},
    {"CORE", NT_PRPSINFO, read_process},
    {"CORE", NT_SIGINFO, read_signal},
    {"CORE", NT_AUXV, read_auxv},
    {"CORE", NT_FILE, read_files},
    {"LINUX", NT_386_TLS, read_i386_tls},
    {"LINUX", NT_ARM_TLS, read_arm_tls},
    {"LINUX", NT_ARM_PAC_MASK, read_pointer_auth_mask},
    {SAVED_OWNER, SAVED_NOTE_VERSION, read_version},
    {SAVED_OWNER, SAVED_NOTE_RESULT, read_result},
};

static const struct note_kind *find_kind(const struct note *note)
{
    for (size_t i = 0; i < ARRAY_COUNT(kinds); i++)
        if (kinds[i].type == note->type && cursor_equals(&note->owner, kinds[i].owner))
            return &kinds[i];
    return NULL;
}

/* Up to size bytes at offset. The window grows only as bytes arrive, whatever size a note claims. */
static struct cursor look_at(struct note_walk *walk, uint64_t offset, size_t size)
{
    byte_vector *window = &walk->window;
    if (!range_contains(walk->window_offset, window->count, offset, size)) {
        walk->window_offset = offset;
        window->count = 0;
        for (size_t got = 1; got && window->count < size;) {
            const size_t step = MIN(MAX(size - window->count, READ_AHEAD_BYTES), MIB);
            got = VECTOR_RESERVE(window, step) ? input_read(&walk->core->input, offset + window->count,
                                                            window->items + window->count, step)
                                               : 0;
            window->count += got;
        }
    }
    const struct cursor whole = cursor_over(window->items, window->count);
    struct cursor rest = cursor_at(&whole, offset - walk->window_offset);
    return cursor_slice(&rest, MIN(size, cursor_left(&rest)));
}

static void note_damage(struct snapshot *snapshot)
{
    snapshot_note(snapshot, "Some notes of the core are cut or damaged, so threads or files may be missing.");
    snapshot->is_partial = true;
}

static struct snapstack_error *read_segment(struct note_walk *walk, const struct program_header *segment)
{
    const uint64_t end = segment->offset + segment->file_bytes;
    for (uint64_t offset = segment->offset; offset + NOTE_HEADER_BYTES <= end;) {
        struct cursor head = look_at(walk, offset, NOTE_HEADER_BYTES + MOST_OWNER_BYTES);
        const struct note note = elf_read_note(&head);
        /* Padding. Taking it as empty notes would make a hole of any size take time. */
        if (cursor_ok(&head) && !note.type && !note.owner.size && !note.data_bytes)
            return NULL;
        offset += head.position;
        if (!cursor_ok(&head) || offset + note.data_bytes > end) {
            note_damage(walk->snapshot);
            return NULL;
        }
        const struct note_kind *kind = find_kind(&note);
        if (kind && note.data_bytes > CORE_MAX_NOTE_BYTES)
            return error_new(SNAPSTACK_ERR_LIMIT, "%s has a note of more than %s, which is the limit",
                             walk->core->input.name, units_bytes(CORE_MAX_NOTE_BYTES).text);
        if (kind) {
            struct cursor data = look_at(walk, offset, note.data_bytes);
            TRY(kind->read(walk, &data));
            if (!cursor_ok(&data))
                note_damage(walk->snapshot);
        }
        offset += align_up(note.data_bytes, 4);
    }
    return NULL;
}

static struct snapstack_error *read_segments(struct note_walk *walk)
{
    uint64_t end = 0;
    VECTOR_FOR_EACH (segment, &walk->core->note_segments) {
        if (segment->offset < end)
            continue;
        end = segment->offset + segment->file_bytes;
        TRY(read_segment(walk, segment));
    }
    return NULL;
}

struct snapstack_error *core_read_notes(struct core *core)
{
    struct note_walk walk = {.core = core, .snapshot = core->snapshot};
    struct snapstack_error *error = read_segments(&walk);
    vector_free(&walk.window);
    return error;
}
