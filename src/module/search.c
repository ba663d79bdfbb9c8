#include "module/search.h"

#include <fcntl.h>
#include <libdeflate.h>
#include <limits.h>
#include <stdio.h>
#include <sys/stat.h>

#include "base/file.h"
#include "module/debuginfod.h"

#define SYSTEM_DEBUG_FOLDER "/usr/lib/debug"
#define CHECKSUM_BUFFER_BYTES (64 * KIB)

/* One search, which ends with the first file that passes its test. */
struct search {
    struct image *image;
    bool (*is_right)(struct elf_file *file, void *context);
    void *context;
    struct elf_file *found;
    const char *found_path;
    enum search_root found_root;
    const char *refused_path; /* of the first file that failed the test */
};

void search_remember_root(struct image *image)
{
    if (!image->snapshot)
        return;
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/root", image->snapshot->pid);
    struct stat ours, theirs;
    image->shares_our_root = image->snapshot->origin != SNAPSHOT_LIVE ||
                             (stat("/", &ours) == 0 && stat(path, &theirs) == 0 &&
                              ours.st_dev == theirs.st_dev && ours.st_ino == theirs.st_ino);
}

static int open_in_target(const struct image *image, const char *path)
{
    struct reader *reader = image->snapshot ? image->snapshot->reader : NULL;
    if (reader && reader->ops->open_path)
        return reader->ops->open_path(reader, path);
    /* Without a reader the process is gone, as at the end of a profile. */
    const bool is_ours = !image->cache->options.sysroot && (reader || image->shares_our_root);
    return is_ours ? file_open_regular(AT_FDCWD, path) : -1;
}

static struct elf_file *open_elf(int fd)
{
    if (fd < 0)
        return NULL;
    struct elf_file *file = elf_file_open(blob_from_fd(fd));
    errno = ENOEXEC;
    return file;
}

struct elf_file *search_open(const struct image *image, enum search_root root, const char *path)
{
    const char *sysroot = image->cache->options.sysroot;
    errno = ENOENT;
    if (root == SEARCH_HOST)
        return open_elf(file_open_regular(AT_FDCWD, path));
    if (root == SEARCH_TARGET)
        return open_elf(open_in_target(image, path));
    return sysroot ? open_elf(file_open_in_folder(sysroot, path)) : NULL;
}

static void offer(struct search *search, struct elf_file *file, enum search_root root, const char *path)
{
    if (!file)
        return;
    if (search->is_right(file, search->context)) {
        search->found = file;
        search->found_path = image_printf(search->image, "%s", path);
        search->found_root = root;
        return;
    }
    if (!search->refused_path &&
        file->blob.inode != (search->image->file ? search->image->file->blob.inode : 0))
        search->refused_path = image_printf(search->image, "%s", path);
    elf_file_free(file);
}

/* SEARCH_TARGET stands for the sysroot too. */
__attribute__((format(printf, 3, 4))) static void try_path(struct search *search, enum search_root root,
                                                           const char *format, ...)
{
    if (search->found)
        return;
    char path[PATH_MAX];
    va_list args;
    va_start(args, format);
    const int length = vsnprintf(path, sizeof path, format, args);
    va_end(args);
    if (length < 0 || (size_t)length >= sizeof path)
        return;
    if (root == SEARCH_TARGET)
        offer(search, search_open(search->image, SEARCH_SYSROOT, path), SEARCH_SYSROOT, path);
    if (!search->found)
        offer(search, search_open(search->image, root, path), root, path);
}

/* Only a note, as one list often serves many machines. */
static void check_user_folders(struct image_cache *cache)
{
    if (TAKE_AND_SET(cache->checked_user_folders, true) || !cache->options.messenger)
        return;
    char *list = arena_strdup(&cache->images.arena, cache->options.debuginfo_path);
    for (const char *folder; (folder = strsep(&list, ":"));)
        if (*folder && access(folder, F_OK) != 0)
            message_send(cache->options.messenger, SNAPSTACK_MESSAGE_NOTE,
                         "cannot find the folder of debug files %s: %m", folder);
}

/* Tries a path in each folder of --debuginfo-path. It may come from the target, so it may not climb out. */
__attribute__((format(printf, 2, 3))) static void try_user_folders(struct search *search, const char *format,
                                                                   ...)
{
    const char *list = search->image->cache->options.debuginfo_path;
    if (!list)
        return;
    check_user_folders(search->image->cache);
    CLEANUP(arena_free) struct arena scratch = {0};
    const char *path = ARENA_PRINT_ARGUMENTS(&scratch, format);
    if (!path || strstr(path, "/../"))
        return;
    for (struct cursor folders = cursor_over(list, strlen(list)); cursor_left(&folders);) {
        const struct cursor folder = cursor_until(&folders, ':');
        if (folder.size)
            try_path(search, SEARCH_HOST, "%.*s%s", (int)folder.size, (const char *)folder.bytes, path);
    }
}

/* Tries a name in the folder of the image's file. */
static void try_beside_file(struct search *search, const char *subfolder, const char *name)
{
    const struct image *image = search->image;
    const char *path = image->file_path;
    if (path)
        try_path(search, image->is_on_host ? SEARCH_HOST : SEARCH_TARGET, "%.*s%s%s",
                 (int)(file_base_name(path) - path), path, subfolder, name);
}

static void try_build_id(struct search *search, const char *id, const char *ending)
{
    try_user_folders(search, "/.build-id/%.2s/%s%s", id, id + 2, ending);
    try_path(search, SEARCH_TARGET, SYSTEM_DEBUG_FOLDER "/.build-id/%.2s/%s%s", id, id + 2, ending);
    try_path(search, SEARCH_HOST, SYSTEM_DEBUG_FOLDER "/.build-id/%.2s/%s%s", id, id + 2, ending);
}

static void try_debuginfod(struct search *search, enum debuginfod_kind kind, const char *build_id)
{
    if (search->found)
        return;
    const char *path = NULL;
    struct elf_file *file = open_elf(debuginfod_fetch(search->image, kind, build_id, &path));
    offer(search, file, SEARCH_HOST, path ? path : "");
}

static bool has_build_id(struct elf_file *file, void *build_id)
{
    return file->build_id && strcmp(file->build_id, build_id) == 0;
}

struct elf_file *search_by_build_id(struct image *image, const char *build_id, const char **path)
{
    struct search search = {.image = image, .is_right = has_build_id, .context = (void *)build_id};
    try_build_id(&search, build_id, "");
    try_debuginfod(&search, DEBUGINFOD_EXECUTABLE, build_id);
    *path = search.found_path;
    return search.found;
}

static uint32_t checksum(const struct blob *blob)
{
    CLEANUP(freep) uint8_t *buffer = malloc(CHECKSUM_BUFFER_BYTES);
    uint32_t crc = 0;
    uint64_t done = 0;
    for (size_t got; buffer && (got = blob_read(blob, buffer, CHECKSUM_BUFFER_BYTES, done)) > 0; done += got)
        crc = libdeflate_crc32(crc, buffer, got);
    return crc;
}

struct debug_link {
    const struct elf_file *from;
    const char *name; /* "" if there is no link */
    uint32_t crc;
};

static bool is_debug_file(struct elf_file *file, void *context)
{
    const struct debug_link *link = context;
    if (!elf_file_section_of_type(file, SHT_SYMTAB) && !elf_file_section(file, ".debug_info"))
        return false;
    if (link->from->build_id)
        return has_build_id(file, (void *)link->from->build_id) && file->blob.inode != link->from->blob.inode;
    return file->blob.size <= 16 * GIB && checksum(&file->blob) == link->crc;
}

static void try_debug_name(struct search *search, const char *name)
{
    const char *path = search->image->info.path;
    const int folder_bytes = (int)(file_base_name(path) - path);
    try_beside_file(search, "", name);
    try_beside_file(search, ".debug/", name);
    try_user_folders(search, "/%s", name);
    try_user_folders(search, "/%.*s%s", folder_bytes, path, name);
    try_path(search, SEARCH_TARGET, SYSTEM_DEBUG_FOLDER "%.*s%s", folder_bytes, path, name);
}

struct elf_file *search_debug_file(struct image *image)
{
    struct cursor section = section_read_up_to(elf_file_section(image->file, ".gnu_debuglink"), 0, PATH_MAX);
    struct debug_link link = {.from = image->file, .name = file_base_name(cursor_string(&section))};
    cursor_align(&section, 4);
    link.crc = cursor_u32(&section);

    struct search search = {.image = image, .is_right = is_debug_file, .context = &link};
    const char *build_id = image->file->build_id;
    if (build_id)
        try_build_id(&search, build_id, ".debug");
    if (link.name[0])
        try_debug_name(&search, link.name);
    if (build_id) {
        /* An image rebuilt from memory has lost its link, and an unstripped copy never had one. */
        try_user_folders(&search, "/%s.debug", file_base_name(image->info.path));
        try_user_folders(&search, "/%s", file_base_name(image->info.path));
        try_debuginfod(&search, DEBUGINFOD_DEBUG_FILE, build_id);
    }
    if (!search.found && search.refused_path)
        image_note(image,
                   "%s is damaged or of another build, and was not used; %s needs the debug file %s %s",
                   search.refused_path, image->info.path,
                   build_id ? "with build ID" : "that it was linked to,", build_id ? build_id : link.name);
    if (search.found && search.found->is_damaged)
        image_note(image, ELF_DAMAGE_NOTE, search.found_path);
    image->info.debug_path = search.found_path;
    image->is_debug_file_on_host = search.found_root == SEARCH_HOST;
    return search.found;
}

/* Reads .gnu_debugaltlink, or DWARF 5's .debug_sup. Returns the path, and leaves *id at the file's ID. */
static const char *read_dwz_link(const struct elf_file *file, struct cursor *id)
{
    struct section *standard = elf_file_section(file, ".debug_sup");
    *id = section_read_up_to(standard ? standard : elf_file_section(file, ".gnu_debugaltlink"), 0,
                             2 * PATH_MAX);
    if (standard)
        cursor_take(id, 3); /* the version, and which of the two files this is */
    const char *path = cursor_string(id);
    if (standard)
        *id = cursor_slice(id, cursor_uleb(id));
    return path;
}

static bool is_dwz_file(struct elf_file *file, void *wanted_id)
{
    struct cursor id;
    read_dwz_link(file, &id);
    const char *own_id = file->build_id ? file->build_id : elf_format_build_id(&file->arena, id);
    return own_id && strcmp(own_id, wanted_id) == 0;
}

struct elf_file *search_dwz_file(struct image *image, const struct elf_file *dwarf_file)
{
    struct cursor id;
    const char *path = read_dwz_link(dwarf_file, &id);
    const char *build_id = elf_format_build_id(&image->cache->images.arena, id);
    if (!build_id)
        return NULL;
    struct search search = {.image = image, .is_right = is_dwz_file, .context = (void *)build_id};
    const char *debug_path = image->info.debug_path;
    const bool is_system_path = strncmp(path, SYSTEM_DEBUG_FOLDER "/", sizeof SYSTEM_DEBUG_FOLDER) == 0;
    if (path[0] == '/')
        try_path(&search, SEARCH_TARGET, "%s", path);
    else if (debug_path)
        try_path(&search, image->is_debug_file_on_host ? SEARCH_HOST : SEARCH_TARGET, "%.*s%s",
                 (int)(file_base_name(debug_path) - debug_path), debug_path, path);
    else
        try_beside_file(&search, "", path);
    try_build_id(&search, build_id, ".debug");
    try_beside_file(&search, "", file_base_name(path));
    try_user_folders(&search, "/%s", file_base_name(path));
    /* Packages name it by its full path, which holds wherever the debug file itself was found. */
    const char *shared_folder = strstr(path, "/.dwz/");
    if (shared_folder)
        try_user_folders(&search, "%s", shared_folder);
    if (is_system_path && !strstr(path, "/../"))
        try_path(&search, SEARCH_HOST, "%s", path);
    try_debuginfod(&search, DEBUGINFOD_DEBUG_FILE, build_id);
    if (!search.found)
        image_note(image,
                   "%s lacks part of its DWARF: the dwz file %s, with build ID %s; use --debuginfo-path",
                   image->info.path, path, build_id);
    return image_cache_keep(image->cache, search.found);
}

struct elf_file *search_split_file(struct image *image, const char *folder, const char *name,
                                   bool (*is_right)(struct elf_file *file, void *context), void *context)
{
    struct search search = {.image = image, .is_right = is_right, .context = context};
    if (name[0] == '/')
        try_path(&search, SEARCH_TARGET, "%s", name);
    else if (folder && folder[0] == '/')
        try_path(&search, SEARCH_TARGET, "%s/%s", folder, name);
    if (name[0] != '/' && !strstr(name, "../"))
        try_beside_file(&search, "", name);
    try_beside_file(&search, "", file_base_name(name));
    try_user_folders(&search, "/%s", name);
    try_user_folders(&search, "/%s", file_base_name(name));
    return search.found;
}
