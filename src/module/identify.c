#include "module/identify.h"

#include <libdeflate.h>

#include "module/memory_file.h"
#include "module/search.h"

#define HEADER_BYTES (4 * KIB)

/* What is known of the file that was mapped, and how the search for it goes. */
struct evidence {
    struct image *image;
    struct snapshot *snapshot;
    const struct mapped_file *mapped;
    struct cursor header;     /* its first page; empty if the source lacks that */
    struct elf_file *headers; /* as they are in memory, or NULL */

    const char *refused_path; /* of the first file that turned out to be another */
    int open_errno;           /* why the file at the mapped path could not be had */
};

static bool has_same_header(const struct evidence *evidence, const struct elf_file *file)
{
    const struct segment *first = elf_file_segment(file, PT_LOAD);
    const size_t size = MIN(evidence->header.size, first ? first->offset + first->file_size : 0);
    uint8_t bytes[HEADER_BYTES];
    return size && blob_read(&file->blob, bytes, size, 0) == size &&
           memcmp(bytes, evidence->header.bytes, size) == 0;
}

/* Two builds can have the same first page, unless it holds an ID, as Go's does. Then only a file's age speaks
 * for it, and a copy that the user offers has lost that. */
static enum module_state judge_by_age(const struct snapshot *snapshot, const struct elf_file *file,
                                      enum search_root root)
{
    if (file->is_go || file->blob.modified_ns <= snapshot->time_ns)
        return MODULE_VERIFIED;
    return root == SEARCH_TARGET && snapshot->time_ns ? MODULE_MISSING : MODULE_UNVERIFIED;
}

/* MODULE_MISSING if it is another file. */
static enum module_state judge(const struct evidence *evidence, const struct elf_file *file,
                               enum search_root root)
{
    const struct mapping *mapping = evidence->mapped->mapping;
    const char *build_id = evidence->image->info.build_id;
    const struct section *text = elf_file_section(file, ".text");
    if (file->machine != evidence->snapshot->arch->elf_machine ||
        (!text && elf_file_section(file, ".debug_info")))
        return MODULE_MISSING;
    if (build_id)
        return file->build_id && strcmp(build_id, file->build_id) == 0 ? MODULE_VERIFIED : MODULE_MISSING;
    if (evidence->header.size && !has_same_header(evidence, file))
        return MODULE_MISSING;
    if (mapping->inode && mapping->inode == file->blob.inode && !(mapping->flags & MAPPING_DELETED))
        return MODULE_VERIFIED;
    /* What is now at the path of a deleted file is another, however alike they begin. */
    if ((mapping->flags & MAPPING_DELETED) && root != SEARCH_HOST)
        return MODULE_MISSING;
    if (evidence->header.size)
        return mapping->inode ? MODULE_UNVERIFIED : judge_by_age(evidence->snapshot, file, root);
    return placement_fits(evidence->snapshot, file, evidence->mapped) ? MODULE_UNVERIFIED : MODULE_MISSING;
}

static void take_file(struct image *image, struct elf_file *file, enum module_state state, const char *path,
                      bool is_on_host)
{
    elf_file_infer_sections(file);
    image->file = image_cache_keep(image->cache, file);
    image->file_path = path;
    image->is_on_host = is_on_host;
    image->info.state = state;
    image->info.build_id = file->build_id;
}

static bool try_path(struct evidence *evidence, enum search_root root, const char *path)
{
    CLEANUP(elf_file_freep) struct elf_file *file = search_open(evidence->image, root, path);
    if (!file) {
        if (errno != ENOENT)
            evidence->open_errno = errno;
        return false;
    }
    const enum module_state state = judge(evidence, file, root);
    if (state != MODULE_MISSING)
        take_file(evidence->image, TAKE(file), state, path, root == SEARCH_HOST);
    else if (!evidence->refused_path)
        evidence->refused_path = path;
    return state != MODULE_MISSING;
}

/* The file of -e is for the main program. If that was started through ld.so it passes for a library, and
 * takes the file only on the evidence of its build ID. */
static bool try_given_executable(struct evidence *evidence)
{
    struct image *image = evidence->image;
    const char *path = image->cache->options.executable;
    if (!path || (!evidence->mapped->is_executable && !image->info.build_id))
        return false;
    if (try_path(evidence, SEARCH_HOST, path))
        return true;
    const bool is_loader = strstr(image->info.path, "/ld-") && strstr(image->info.path, ".so");
    if (evidence->mapped->is_executable && !is_loader)
        image->note =
            image_printf(image, "%s, given with -e, was not used: %s%s", path,
                         !evidence->refused_path ? "it is not a readable ELF file"
                         : image->info.build_id  ? "the program that ran has build ID "
                                                 : "it is another build than the program that ran",
                         evidence->refused_path && image->info.build_id ? image->info.build_id : "");
    evidence->refused_path = NULL;
    evidence->open_errno = 0;
    return false;
}

static bool try_very_file(struct evidence *evidence)
{
    struct reader *reader = evidence->snapshot->reader;
    if (!reader->ops->open_mapping || mapping_size(evidence->mapped->mapping) == 0)
        return false;
    struct image *image = evidence->image;
    struct elf_file *file =
        elf_file_open(blob_from_fd(reader->ops->open_mapping(reader, evidence->mapped->mapping)));
    /* A process that is swapping libraries may have had another in place when its header was read. */
    if (file && file->build_id && image->info.build_id && strcmp(file->build_id, image->info.build_id) != 0)
        elf_file_free(TAKE(file));
    if (file)
        take_file(image, file, MODULE_VERIFIED, image->info.path, false);
    return file;
}

static bool try_build_id(struct evidence *evidence)
{
    struct image *image = evidence->image;
    const char *path;
    struct elf_file *file =
        image->info.build_id ? search_by_build_id(image, image->info.build_id, &path) : NULL;
    if (file)
        take_file(image, file, MODULE_VERIFIED, path, true);
    return file;
}

static const char *why_missing(const struct evidence *evidence)
{
    if (evidence->refused_path)
        return evidence->image->info.build_id ? "is now another build" : "has been rebuilt or replaced";
    if (evidence->open_errno == ENXIO || evidence->open_errno == ENOEXEC)
        return "is no longer an ELF file";
    if (evidence->open_errno)
        return image_printf(evidence->image, "cannot be read (%s)", strerror(evidence->open_errno));
    return evidence->mapped->mapping->flags & MAPPING_DELETED ? "was deleted" : "was not found";
}

static const char *describe_absence(const struct evidence *evidence)
{
    struct image *image = evidence->image;
    const char *why = why_missing(evidence);
    const char *remedy = evidence->snapshot->origin == SNAPSHOT_LIVE ? "run as root, or use --sysroot"
                         : evidence->mapped->is_executable           ? "use -e, --sysroot or --debuginfod"
                                                                     : "use --sysroot or --debuginfod";
    const char *build_id = image->info.build_id;
    return image_printf(image, "%s %s, so %s; %s to get the file%s%s", image->info.path,
                        why ? why : "is missing",
                        image->info.state == MODULE_IN_MEMORY ? "only the names that it exports are known"
                                                              : "its frames may lack names and callers",
                        remedy, build_id ? " with build ID " : "", build_id ? build_id : "");
}

/* Without its file, an image is what memory holds of it, if only the headers. */
static void use_memory(struct evidence *evidence)
{
    struct image *image = evidence->image;
    uint64_t bias;
    image->file = TAKE(evidence->headers);
    image->file_path = image->info.path;
    if (!image->file || !placement_bias(evidence->snapshot, image->file, evidence->mapped, &bias))
        return;
    const struct segment *first = elf_file_segment(image->file, PT_LOAD);
    if (first && !placement_is_whole(evidence->snapshot, image->file, evidence->mapped->mapping, bias))
        bias = evidence->mapped->header_addr - (first->addr - first->offset);
    if (memory_file_copy_tables(image->file, evidence->snapshot, bias))
        image->info.state = MODULE_IN_MEMORY;
}

static void add_note(struct image *image, const char *note)
{
    image->note = image->note && note ? image_printf(image, "%s; %s", image->note, note) : note;
}

static bool is_still_loaded(const struct evidence *evidence)
{
    uint8_t page[HEADER_BYTES];
    const size_t size = evidence->header.size;
    return snapshot_read_fresh(evidence->snapshot, evidence->mapped->header_addr, page, size) == size &&
           memcmp(page, evidence->header.bytes, size) == 0;
}

static void find_file(struct evidence *evidence)
{
    struct image *image = evidence->image;
    const char *path = image->info.path;
    if (try_given_executable(evidence) || try_very_file(evidence) ||
        try_path(evidence, SEARCH_SYSROOT, path) || try_path(evidence, SEARCH_TARGET, path) ||
        try_build_id(evidence)) {
        if (image->info.state == MODULE_UNVERIFIED)
            add_note(image, image_printf(image,
                                         "%s is unverified: it fits, but nothing proves that it is the "
                                         "build that ran",
                                         image->file_path));
        else if (image->file->is_damaged)
            add_note(image, image_printf(image, ELF_DAMAGE_NOTE, image->file_path));
        return;
    }
    use_memory(evidence);
    image->was_unloaded_early = evidence->header.size && !is_still_loaded(evidence);
    add_note(image, describe_absence(evidence));
}

static struct image *intern_image(struct image_cache *cache, const struct evidence *evidence, bool *is_new)
{
    const struct mapping *mapping = evidence->mapped->mapping;
    const char *build_id = evidence->headers ? evidence->headers->build_id : NULL;
    /* Where a core lacks the first page, that core is judged by itself. */
    uint64_t content = (uintptr_t)evidence->snapshot ^ (uint64_t)evidence->snapshot->pid << 40;
    if (evidence->header.size)
        content = build_id ? 0 : libdeflate_crc32(0, evidence->header.bytes, evidence->header.size);
    CLEANUP(arena_free) struct arena scratch = {0};
    const char *key = arena_printf(&scratch, "%s %jx %jx %jx %s", mapping->name, (uintmax_t)mapping->device,
                                   (uintmax_t)mapping->inode, (uintmax_t)content, build_id ? build_id : "");
    struct image *image = key ? image_cache_intern(cache, key, strlen(key), is_new) : NULL;
    /* A file that was overwritten in place keeps its inode, and may keep its first page. */
    while (image && image->file && (image->was_unloaded_early || blob_has_changed(&image->file->blob))) {
        struct blob *blob = &image->file->blob;
        /* One whose symbols were asked for while another build was in its place would never get any. */
        const bool has_missed_symbols = image->tried_symtab && image->symtab.entries.count == 0;
        if (build_id && blob->inode == mapping->inode && !has_missed_symbols)
            blob_accept_change(blob);
        if (image->was_unloaded_early || blob_has_changed(blob))
            image = image_cache_intern(cache, &image, sizeof image, is_new);
    }
    return image;
}

struct image *identify_image(struct image_cache *cache, struct snapshot *snapshot,
                             const struct mapped_file *mapped)
{
    const struct mapping *mapping = mapped->mapping;
    uint8_t page[HEADER_BYTES];
    const size_t size =
        mapped->header_addr ? snapshot_read_fresh(snapshot, mapped->header_addr, page, sizeof page) : 0;
    if (size >= SELFMAG && memcmp(page, ELFMAG, SELFMAG) != 0)
        return NULL;
    struct evidence evidence = {.snapshot = snapshot, .mapped = mapped, .header = cursor_over(page, size)};
    evidence.headers = memory_file_open_headers(evidence.header);
    bool is_new;
    struct image *image = evidence.image = intern_image(cache, &evidence, &is_new);
    if (image && is_new) {
        const char *path = image_printf(image, "%s", mapping->name);
        const char *build_id = evidence.headers ? evidence.headers->build_id : NULL;
        image->snapshot = snapshot;
        image->info = (struct module_info){
            .path = path ? path : "",
            .build_id = build_id ? image_printf(image, "%s", build_id) : NULL,
            .state = MODULE_MISSING,
        };
        struct elf_file *vdso = strcmp(mapping->name, "[vdso]") == 0
                                    ? memory_file_copy_vdso(snapshot, mapping, evidence.header)
                                    : NULL;
        if (vdso)
            take_file(image, vdso, MODULE_IN_MEMORY, NULL, false);
        else if (mapping->name[0] != '[')
            find_file(&evidence);
        image->snapshot = NULL;
    }
    elf_file_free(evidence.headers);
    return image;
}
