#include "module/gdb_jit.h"

#include <libdeflate.h>

#include "module/memory_file.h"

#define DESCRIPTOR_NAME "__jit_debug_descriptor"
#define MOST_OBJECTS 200000
#define MOST_BYTES_IN_ALL GIB
#define SEARCH_BUFFER_BYTES (32 * KIB)

/* Far cheaper than loading the symbols, and few modules pass it. */
static bool mentions_descriptor(const struct elf_file *file)
{
    const struct section *table = elf_file_section_of_type(file, SHT_SYMTAB);
    if (!table)
        table = elf_file_section_of_type(file, SHT_DYNSYM);
    struct section *strings = table ? elf_file_section_at(file, table->link) : NULL;
    uint8_t buffer[SEARCH_BUFFER_BYTES];
    for (uint64_t offset = 0; offset < section_size(strings);
         offset += sizeof buffer - sizeof DESCRIPTOR_NAME) {
        const struct cursor text = section_peek(strings, offset, buffer, sizeof buffer);
        if (memmem(text.bytes, text.size, DESCRIPTOR_NAME, sizeof DESCRIPTOR_NAME))
            return true;
    }
    return false;
}

void gdb_jit_add_module(struct gdb_jit *jit, const struct module *module)
{
    struct module_symbol symbol;
    if (mentions_descriptor(module->image->file) && module_symbol_named(module, DESCRIPTOR_NAME, &symbol))
        (void)VECTOR_PUSH(&jit->descriptors, symbol.start);
}

void gdb_jit_free(struct gdb_jit *jit)
{
    vector_free(&jit->descriptors);
    vector_free(&jit->objects);
    jit->stamp = 0;
}

/* A descriptor is a version, the last action, the entry that it concerned, and the first entry. */
static struct cursor read_descriptor(struct snapshot *snapshot, uint64_t addr, uint8_t buffer[24])
{
    return cursor_over(buffer, snapshot_read(snapshot, addr, buffer, 8 + 2 * snapshot->arch->word_bytes));
}

static void add_object(struct gdb_jit *jit, struct snapshot *snapshot, uint64_t addr, uint64_t size)
{
    CLEANUP(elf_file_freep) struct elf_file *file = memory_file_copy(snapshot, addr, size);
    if (!file)
        return;
    VECTOR_FOR_EACH (section, &file->sections)
        if ((section->flags & SHF_EXECINSTR) && section->addr && section->size &&
            jit->objects.count < MOST_OBJECTS)
            (void)VECTOR_PUSH(&jit->objects, (struct gdb_jit_object){
                                                 section->addr, section->addr + section->size, addr, size});
}

static void add_list(struct gdb_jit *jit, struct snapshot *snapshot, uint64_t entry_addr)
{
    const size_t word_bytes = snapshot->arch->word_bytes;
    uint64_t total_bytes = 0;
    for (uint64_t previous = 0, count = 0; entry_addr && count < MOST_OBJECTS; count++) {
        uint8_t buffer[32];
        struct cursor entry =
            cursor_over(buffer, snapshot_read(snapshot, entry_addr, buffer, 4 * word_bytes));
        const uint64_t next = cursor_word(&entry, word_bytes);
        /* The links back also show a list that loops, or is being changed. */
        if ((cursor_word(&entry, word_bytes) != previous && previous) || total_bytes > MOST_BYTES_IN_ALL)
            return;
        const uint64_t file_addr = cursor_word(&entry, word_bytes);
        const uint64_t file_size = cursor_word(&entry, word_bytes);
        total_bytes += MIN(file_size, MOST_BYTES_IN_ALL);
        add_object(jit, snapshot, file_addr, file_size);
        previous = TAKE_AND_SET(entry_addr, next);
    }
}

static int compare_objects(const void *left, const void *right)
{
    const struct gdb_jit_object *a = left, *b = right;
    return compare_u64(a->start, b->start);
}

static void follow_lists(struct gdb_jit *jit, struct snapshot *snapshot)
{
    uint8_t buffer[24];
    uint32_t stamp = 0;
    VECTOR_FOR_EACH (addr, &jit->descriptors)
        stamp = libdeflate_crc32(stamp, buffer, read_descriptor(snapshot, *addr, buffer).size);
    if (TAKE_AND_SET(jit->stamp, stamp) == stamp)
        return;
    jit->objects.count = 0;
    VECTOR_FOR_EACH (addr, &jit->descriptors) {
        struct cursor descriptor = read_descriptor(snapshot, *addr, buffer);
        const uint32_t version = cursor_u32(&descriptor);
        cursor_take(&descriptor, 4 + snapshot->arch->word_bytes);
        if (version == 1)
            add_list(jit, snapshot, cursor_word(&descriptor, snapshot->arch->word_bytes));
    }
    VECTOR_SORT(&jit->objects, compare_objects);
}

static struct image *load_object(struct image_cache *cache, struct snapshot *snapshot,
                                 const struct gdb_jit_object *object)
{
    CLEANUP(elf_file_freep)
    struct elf_file *file = memory_file_copy(snapshot, object->file_addr, object->file_size);
    if (!file)
        return NULL;
    const uint64_t key[] = {object->file_addr, file->blob.size,
                            libdeflate_crc32(0, file->blob.data, file->blob.size)};
    bool is_new;
    struct image *image = image_cache_intern(cache, key, sizeof key, &is_new);
    if (image && is_new) {
        elf_file_relocate(file);
        image->file = TAKE(file);
        image->info = (struct module_info){.path = "[jit]", .state = MODULE_IN_MEMORY};
        image->tried_debug_file = true;
    }
    return image;
}

static int compare_addr_to_object(const void *addr, const void *item)
{
    const struct gdb_jit_object *object = item;
    return *(const uint64_t *)addr < object->start ? -1 : *(const uint64_t *)addr >= object->end;
}

const struct gdb_jit_object *gdb_jit_find(struct gdb_jit *jit, struct image_cache *cache,
                                          struct snapshot *snapshot, uint64_t addr)
{
    follow_lists(jit, snapshot);
    if (jit->objects.count == 0)
        return NULL;
    struct gdb_jit_object *object =
        bsearch(&addr, jit->objects.items, jit->objects.count, sizeof *object, compare_addr_to_object);
    if (object && !object->image)
        object->image = load_object(cache, snapshot, object);
    return object && object->image ? object : NULL;
}
