#include "module/image.h"

#include <lzma.h>
#include <sys/resource.h>

#include "base/file.h"
#include "module/debuginfod.h"
#include "module/search.h"

#define MOST_KEPT_DESCRIPTORS 64
#define MOST_MINI_DEBUG_BYTES (256 * MIB)

struct image_cache *image_cache_new(const struct module_options *options)
{
    struct image_cache *cache = calloc(1, sizeof *cache);
    if (!cache)
        return NULL;
    struct rlimit limit = {0};
    getrlimit(RLIMIT_NOFILE, &limit);
    cache->options = *options;
    cache->spare_descriptors = MIN(limit.rlim_cur / 16, MOST_KEPT_DESCRIPTORS);
    return cache;
}

static void release_image(struct image *image)
{
    cfi_close(&image->eh_frame);
    debug_file_close(&image->dwarf);
    symtab_free(&image->symtab);

    elf_file_free(image->mini_debug_file);
    elf_file_free(image->debug_file);
    elf_file_free(image->file);
}

void image_cache_free(struct image_cache *cache)
{
    if (!cache)
        return;
    TABLE_FOR_EACH (struct image, image, &cache->images)
        release_image(image);
    table_free(&cache->images);
    debuginfod_close(cache->debuginfod);
    free(cache);
}

struct image *image_cache_intern(struct image_cache *cache, const void *key, size_t key_bytes, bool *is_new)
{
    struct image *image = table_intern(&cache->images, key, key_bytes, sizeof *image, is_new);
    if (image)
        image->cache = cache;
    return image;
}

struct elf_file *image_cache_keep(struct image_cache *cache, struct elf_file *file)
{
    if (file && cache->spare_descriptors > 0)
        cache->spare_descriptors--;
    else if (file)
        blob_shed_descriptor(&file->blob);
    return file;
}

const char *image_printf(struct image *image, const char *format, ...)
{
    return ARENA_PRINT_ARGUMENTS(&image->cache->images.arena, format);
}

void image_note(struct image *image, const char *format, ...)
{
    CLEANUP(arena_free) struct arena scratch = {0};
    const char *text = ARENA_PRINT_ARGUMENTS(&scratch, format);
    if (text && image->snapshot)
        snapshot_note(image->snapshot, "%s", text);
    else if (text && image->cache->options.messenger)
        message_send(image->cache->options.messenger, SNAPSTACK_MESSAGE_NOTE, "%s", text);
}

void image_cache_note_lack_of_memory(struct image_cache *cache)
{
    TABLE_FOR_EACH (struct image, image, &cache->images) {
        if (!elf_file_lacked_memory(image->file) && !elf_file_lacked_memory(image->debug_file) &&
            !elf_file_lacked_memory(image->mini_debug_file))
            continue;
        image_note(
            image,
            "memory ran out for the tables of %s, so frames, names or lines may be missing; see ulimit -v",
            image->info.path);
        if (image->snapshot)
            image->snapshot->is_partial = true;
    }
}

static bool has_dwarf(const struct elf_file *file)
{
    return elf_file_section(file, ".debug_info");
}

static struct elf_file *separate_debug_file(struct image *image)
{
    if (!TAKE_AND_SET(image->tried_debug_file, true) && image->file)
        image->debug_file = image_cache_keep(image->cache, search_debug_file(image));
    return image->debug_file;
}

struct debug_file *image_dwarf(struct image *image)
{
    if (!TAKE_AND_SET(image->tried_dwarf, true)) {
        const bool is_separate =
            !has_dwarf(image->file) &&
            (has_dwarf(separate_debug_file(image)) || elf_file_section(image->debug_file, ".debug_frame"));
        debug_file_open(&image->dwarf, is_separate ? image->debug_file : image->file);
        if (image->dwarf.dwarf)
            search_remember_root(image);
    }
    return &image->dwarf;
}

size_t image_read(const struct image *image, uint64_t addr, void *buffer, size_t size)
{
    if (image->file->blob.size)
        return elf_file_read(image->file, addr, buffer, size).size;
    /* Of a file in memory, only the sections that were copied are left. */
    VECTOR_FOR_EACH (section, &image->file->sections)
        if (range_contains(section->addr, section->size, addr, 1)) {
            const struct cursor bytes = section_read_up_to(section, addr - section->addr, size);
            memcpy(buffer, bytes.bytes, bytes.size);
            return bytes.size;
        }
    return 0;
}

static struct cfi *eh_frame_of(struct image *image)
{
    if (!TAKE_AND_SET(image->tried_eh_frame, true))
        cfi_open(&image->eh_frame, image->file);
    return &image->eh_frame;
}

uint64_t image_function_start(struct image *image, uint64_t addr)
{
    CLEANUP(freep) Dwarf_Frame *frame = cfi_frame(eh_frame_of(image), addr);
    return frame ? cfi_last_start(&image->eh_frame, addr) : 0;
}

Dwarf_Frame *image_cfi_frame(struct image *image, uint64_t addr)
{
    Dwarf_Frame *frame = cfi_frame(eh_frame_of(image), addr);
    /* LuaJIT's objects count from the start of their code, which libdw takes to be 0. */
    if (!frame && image->file && image->file->type == ET_REL)
        frame = cfi_frame(&image->eh_frame, addr - elf_file_code_start(image->file));
    return frame ? frame : debug_file_frame(image_dwarf(image), addr);
}

/* MiniDebugInfo: an ELF file, packed with xz, whose symbol table has the functions that .dynsym lacks. */
static struct elf_file *unpack_mini_debug_file(const struct elf_file *file)
{
    const struct cursor packed = section_read_all(elf_file_section(file, ".gnu_debugdata"));
    lzma_stream stream = {.next_in = packed.bytes, .avail_in = packed.size};
    if (packed.size == 0 || lzma_stream_decoder(&stream, MOST_MINI_DEBUG_BYTES, 0) != LZMA_OK)
        return NULL;
    CLEANUP(vector_free) byte_vector bytes = {0};
    lzma_ret result = LZMA_OK;
    while (result == LZMA_OK && bytes.count < MOST_MINI_DEBUG_BYTES && VECTOR_RESERVE(&bytes, 64 * KIB)) {
        stream.next_out = bytes.items + bytes.count;
        stream.avail_out = bytes.capacity - bytes.count;
        result = lzma_code(&stream, LZMA_FINISH);
        bytes.count = stream.total_out;
    }
    lzma_end(&stream);
    return result == LZMA_STREAM_END ? elf_file_open(blob_from_bytes(TAKE(bytes.items), bytes.count)) : NULL;
}

struct symtab *image_symtab(struct image *image)
{
    struct symtab *symtab = &image->symtab;
    if (TAKE_AND_SET(image->tried_symtab, true))
        return symtab;
    /* A file that was stripped only in part may keep a table without its local functions. */
    if (!has_dwarf(image->file) && symtab_add(symtab, separate_debug_file(image), SHT_SYMTAB))
        return symtab;
    if (symtab_add(symtab, image->file, SHT_SYMTAB))
        return symtab;
    symtab_add(symtab, image->file, SHT_DYNSYM);
    image->mini_debug_file = unpack_mini_debug_file(image->file);
    symtab_add(symtab, image->mini_debug_file, SHT_SYMTAB);
    return symtab;
}

bool image_symbol_at(struct image *image, uint64_t addr, struct symtab_match *ret)
{
    struct symtab_match match;
    if (!symtab_find(image_symtab(image), addr, &match))
        return false;
    if (match.is_size_guessed) {
        /* If the unwind tables show that another function has begun since, its symbol was stripped. */
        if (cfi_last_start(eh_frame_of(image), addr) > match.start)
            return false;
    }
    *ret = match;
    return true;
}
