/* Finds a process's files of names, decides whether to believe them, and follows them as they grow. */
#include "runtime/jit.h"

#include <fcntl.h>
#include <fnmatch.h>
#include <stdio.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/units.h"
#include "runtime/jit_file.h"

#define MOST_FILE_BYTES (4 * GIB)
#define MOST_JITDUMPS 16

/* File times and a process's start are each rounded to a clock tick. */
#define CLOCK_SLACK_NS (20 * NS_PER_MS)
/* A core's time may be in whole seconds. */
#define CORE_SLACK_NS (2 * NS_PER_SECOND)
/* After this long, a JVM may well have put other code where its map says that some is. */
#define OLD_JVM_MAP_NS (60 * NS_PER_SECOND)

struct source {
    const struct jit_format *format;
    const char *path;
    struct jit_file file;
    bool is_believed;
    bool is_used; /* it has given a name */
    uint64_t modified_ns;
    /* The last bytes taken in. If they change, the file was written anew rather than added to. */
    uint8_t seam[64];
};

struct answer {
    bool is_found;
    struct jit_symbol symbol;
};

struct jit_index {
    struct snapshot *snapshot;
    const char *sysroot;
    struct arena arena;
    VECTOR(struct source) sources; /* empty until the first look-up; then the perf map is first */
    struct table answers;          /* by address */
    struct table strings;          /* of answers, each once */
    bool has_given_advice;
};

struct jit_index *jit_index_new(struct snapshot *snapshot)
{
    struct jit_index *index = calloc(1, sizeof *index);
    if (index)
        index->snapshot = snapshot;
    return index;
}

static void close_source(struct source *source)
{
    closep(&source->file.fd);
    jit_file_reset(&source->file);
    *source = (struct source){.format = source->format, .path = source->path, .file.fd = -1};
}

void jit_index_free(struct jit_index *index)
{
    if (!index)
        return;
    VECTOR_FOR_EACH (source, &index->sources)
        close_source(source);
    vector_free(&index->sources);
    table_free(&index->answers);
    table_free(&index->strings);
    arena_free(&index->arena);
    free(index);
}

void jit_set_sysroot(struct jit_index *index, const char *sysroot)
{
    index->sysroot = sysroot;
}

static int open_for_core(const struct jit_index *index, const char *path)
{
    return index->sysroot ? file_open_in_folder(index->sysroot, path) : file_open_regular(AT_FDCWD, path);
}

static int open_path(const struct jit_index *index, const char *path)
{
    struct reader *reader = index->snapshot->reader;
    return reader->ops->open_path ? reader->ops->open_path(reader, path) : open_for_core(index, path);
}

static int open_perf_map(const struct jit_index *index, const char *path)
{
    const int fd = open_path(index, path);
    if (fd >= 0 || errno != ENOENT || index->snapshot->origin != SNAPSHOT_LIVE)
        return fd;
    /* Tools that copy a map out of a container name it after the id that the process has outside. */
    char host_path[32];
    snprintf(host_path, sizeof host_path, "/tmp/perf-%d.map", index->snapshot->pid);
    return file_open_regular(AT_FDCWD, host_path);
}

/* The source stays closed if its file is not there. */
static void open_source(struct jit_index *index, struct source *source, const struct mapping *mapping)
{
    struct reader *reader = index->snapshot->reader;
    int fd = mapping && reader->ops->open_mapping ? reader->ops->open_mapping(reader, mapping) : -1;
    errno = ENOENT;
    if (fd < 0)
        fd = mapping ? open_path(index, source->path) : open_perf_map(index, source->path);
    if (fd < 0 && errno != ENOENT && errno != ESRCH)
        snapshot_note(index->snapshot, "%s was not read: %s.", source->path,
                      errno == ENXIO ? "it is not a regular file" : strerror(errno));
    source->file.fd = fd;
}

/* A phrase that follows the file's name, or NULL if it is to be believed. */
static const char *find_objection(const struct snapshot *snapshot, const struct stat *status)
{
    /* Root's are taken, since a server may open its map and then give up root. */
    if (status->st_uid != snapshot->uid && status->st_uid != 0)
        return "belongs to another user than the process";
    if (file_modified_ns(status) + CLOCK_SLACK_NS < snapshot->start_time_ns)
        return "is stale: it was last written before the process started";
    if (snapshot->origin != SNAPSHOT_LIVE && snapshot->time_ns &&
        file_modified_ns(status) > snapshot->time_ns + CORE_SLACK_NS)
        return "was written after the core, and may describe other code";
    if ((uint64_t)status->st_size > MOST_FILE_BYTES)
        return "is larger than the limit of 4 GiB";
    return NULL;
}

/* Stores the file's present seam, and says whether it is the one that was stored. */
static bool renew_seam(struct source *source)
{
    uint8_t seam[sizeof source->seam] = {0};
    const size_t size = MIN(sizeof seam, source->file.done_bytes);
    file_read_at(source->file.fd, seam, size, source->file.done_bytes - size);
    const bool is_same = memcmp(seam, source->seam, sizeof seam) == 0;
    memcpy(source->seam, seam, sizeof seam);
    return is_same;
}

static const char *read_source(const struct snapshot *snapshot, struct source *source, uint64_t size_bytes)
{
    struct jit_file *file = &source->file;
    if (size_bytes <= file->size_bytes || !renew_seam(source))
        jit_file_reset(file);
    file->size_bytes = size_bytes;
    file->window.count = 0;
    if (!source->format->read_more(file))
        return "has more entries than memory or the limit of 16 million allows";
    renew_seam(source);
    if (snapshot->origin != SNAPSHOT_LIVE && file->latest_addr &&
        !snapshot_find_mapping(snapshot, file->latest_addr))
        return "is of another process: the core has nothing at its latest address";
    return NULL;
}

/* Says whether the file has changed. */
static bool update_source(struct jit_index *index, struct source *source)
{
    struct stat status;
    if (source->file.fd < 0 || fstat(source->file.fd, &status) != 0 ||
        (file_modified_ns(&status) == source->modified_ns &&
         (uint64_t)status.st_size == source->file.size_bytes))
        return false;
    const char *objection = find_objection(index->snapshot, &status);
    if (!objection)
        objection = read_source(index->snapshot, source, (uint64_t)status.st_size);
    if (objection)
        snapshot_note(index->snapshot, "%s %s, so its names are not used.", source->path, objection);
    else if (source->file.fault)
        snapshot_note(index->snapshot, "%s %s.", source->path, source->file.fault);
    source->is_believed = !objection;
    source->modified_ns = file_modified_ns(&status);
    source->file.size_bytes = (uint64_t)status.st_size;
    return true;
}

static void add_source(struct jit_index *index, const struct jit_format *format, const char *path,
                       const struct mapping *mapping)
{
    struct source source = {.format = format, .path = path, .file.fd = -1};
    if (!path || !VECTOR_PUSH(&index->sources, source))
        return;
    open_source(index, &index->sources.items[index->sources.count - 1], mapping);
}

static bool has_source(const struct jit_index *index, const char *path)
{
    VECTOR_FOR_EACH (source, &index->sources)
        if (strcmp(source->path, path) == 0)
            return true;
    return false;
}

/* A runtime maps its jitdump file as code, so that profilers learn of it. */
static void add_jitdumps(struct jit_index *index)
{
    VECTOR_FOR_EACH (mapping, &index->snapshot->mappings)
        if ((mapping->flags & MAPPING_EXEC) && mapping_has_file(mapping) &&
            index->sources.count <= MOST_JITDUMPS &&
            fnmatch("jit-[0-9]*.dump", file_base_name(mapping->name), 0) == 0 &&
            !has_source(index, mapping->name))
            add_source(index, &jitdump_format, arena_strdup(&index->arena, mapping->name), mapping);
}

/* A map that was not there may have come, and one that was deleted may have a successor. */
static void reopen_perf_map(struct jit_index *index, struct source *source)
{
    struct stat status;
    if (source->file.fd >= 0 && (fstat(source->file.fd, &status) != 0 || status.st_nlink > 0))
        return;
    struct source fresh = {.format = source->format, .path = source->path};
    open_source(index, &fresh, NULL);
    if (fresh.file.fd >= 0) {
        close_source(source);
        *source = fresh;
    }
}

static bool update_sources(struct jit_index *index)
{
    const struct snapshot *snapshot = index->snapshot;
    const pid_t own_pid = snapshot->inner_pid ? snapshot->inner_pid : snapshot->pid;
    if (index->sources.count)
        reopen_perf_map(index, &index->sources.items[0]);
    else
        add_source(index, &perf_map_format, arena_printf(&index->arena, "/tmp/perf-%d.map", own_pid), NULL);
    if (index->sources.count)
        add_jitdumps(index);
    bool has_changed = false;
    VECTOR_FOR_EACH (source, &index->sources)
        has_changed |= update_source(index, source);
    if (has_changed)
        table_free(&index->answers);
    return has_changed;
}

bool jit_refresh(struct jit_index *index)
{
    return index->sources.count && update_sources(index);
}

static bool maps_file(const struct snapshot *snapshot, const char *pattern)
{
    VECTOR_FOR_EACH (mapping, &snapshot->mappings)
        if (mapping_has_file(mapping) && mapping->offset == 0 &&
            fnmatch(pattern, file_base_name(mapping->name), 0) == 0)
            return true;
    return false;
}

/* Says what limits the worth of the first name from a file, or of one that may be cut. */
static void note_doubts(struct jit_index *index, struct source *source, const struct jit_symbol *symbol)
{
    struct snapshot *snapshot = index->snapshot;
    if (symbol->may_be_cut)
        snapshot_note(snapshot, "A name from %s may be cut short: its line has no end.", source->path);
    if (TAKE_AND_SET(source->is_used, true))
        return;
    if (snapshot->origin == SNAPSHOT_CORE)
        snapshot_note(snapshot,
                      "Generated code is named from %s, which fits the core but is not proved to be its own.",
                      source->path);
    else if (source->format == &perf_map_format && snapshot->time_ns > source->modified_ns + OLD_JVM_MAP_NS &&
             maps_file(snapshot, "libjvm.so"))
        snapshot_note(snapshot,
                      "%s was written %s ago, and the JVM may have replaced code since; "
                      "`jcmd %d Compiler.perfmap` renews it.",
                      source->path, units_duration(snapshot->time_ns - source->modified_ns).text,
                      snapshot->pid);
}

/* A long profile asks for the same names again after each refresh. */
static const char *keep_string(struct jit_index *index, const char *text)
{
    const void *entry = text ? table_intern(&index->strings, text, strlen(text) + 1, 0, NULL) : NULL;
    return entry ? table_key(entry) : NULL;
}

/* Where files disagree, the one written last is right. Of two that agree, one may have lines. */
static bool search_sources(struct jit_index *index, uint64_t addr, struct jit_symbol *ret)
{
    CLEANUP(arena_free) struct arena scratch = {0};
    struct source *best = NULL;
    VECTOR_FOR_EACH (source, &index->sources) {
        struct jit_symbol symbol;
        if (!source->is_believed || !source->format->find(&source->file, addr, &scratch, &symbol))
            continue;
        const bool is_same_code = best && symbol.start == ret->start && symbol.size == ret->size;
        if (!best || (is_same_code ? symbol.file != NULL : source->modified_ns > best->modified_ns)) {
            best = source;
            *ret = symbol;
        }
    }
    if (!best)
        return false;
    note_doubts(index, best, ret);
    ret->file = keep_string(index, ret->file);
    ret->name = keep_string(index, ret->name);
    return ret->name;
}

bool jit_find(struct jit_index *index, uint64_t addr, struct jit_symbol *ret)
{
    if (!index->sources.count)
        update_sources(index);
    bool is_new;
    struct answer *answer = table_intern(&index->answers, &addr, sizeof addr, sizeof *answer, &is_new);
    if (answer && is_new)
        answer->is_found = search_sources(index, addr, &answer->symbol);
    if (answer && answer->is_found)
        *ret = answer->symbol;
    return answer && answer->is_found;
}

void jit_note_missing_names(struct jit_index *index)
{
    struct snapshot *snapshot = index->snapshot;
    if (TAKE_AND_SET(index->has_given_advice, true))
        return;
    const char *const lead = "Some generated code has no name.";
    if (maps_file(snapshot, "libjvm.so") && snapshot->origin == SNAPSHOT_LIVE)
        snapshot_note(snapshot, "%s Run `jcmd %d Compiler.perfmap`, then look again.", lead, snapshot->pid);
    else if (maps_file(snapshot, "libnode.so*") || maps_file(snapshot, "node"))
        snapshot_note(snapshot, "%s Start the program with `node --perf-basic-prof`.", lead);
    else
        snapshot_note(
            snapshot,
            "%s A perf map gives names: for a JVM run `jcmd PID Compiler.perfmap`; start Node.js as "
            "`node --perf-basic-prof`, and .NET with DOTNET_PerfMapEnabled=1.",
            lead);
}
