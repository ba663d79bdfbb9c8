#include "module/view.h"

#include <sys/mman.h>

#include "base/file.h"
#include "base/number.h"

#define MOST_NAME_BYTES 32
/* Up to this size, zeroing a part of the heap is quicker than faulting in a few pages of a mapping. */
#define MOST_HEAP_BYTES (256 * KIB)
#define NAMES_NAME ".shstrtab"

struct view {
    uint8_t *image;
    size_t image_bytes;
    Dwfl *dwfl;
    Dwfl_Module *module;
};

/* The start of the image. The null section and that of the names come first. */
struct headers {
    union {
        Elf32_Ehdr narrow;
        Elf64_Ehdr wide;
    } file;
    union {
        Elf32_Shdr narrow[VIEW_MOST_SECTIONS + 2];
        Elf64_Shdr wide[VIEW_MOST_SECTIONS + 2];
    } sections;
    char names[(VIEW_MOST_SECTIONS + 2) * MOST_NAME_BYTES];
};

struct layout {
    const struct elf_file *file;
    struct headers headers;
    uint16_t section_count;
    uint64_t size;
};

#define SET_IN_FILE_HEADER(layout, field, value)                                                             \
    ((layout)->file->word_bytes == 8 ? (void)((layout)->headers.file.wide.field = (value))                   \
                                     : (void)((layout)->headers.file.narrow.field = (value)))

static void add_header(struct layout *layout, const char *name, uint32_t type, uint64_t addr, uint64_t offset,
                       uint64_t size)
{
    const uint32_t index = layout->section_count++, name_offset = index * MOST_NAME_BYTES;
    strncpy(layout->headers.names + name_offset, name, MOST_NAME_BYTES - 1);
    if (layout->file->word_bytes == 8)
        layout->headers.sections.wide[index] = (Elf64_Shdr){name_offset, type, 0, addr, offset, size};
    else
        layout->headers.sections.narrow[index] = (Elf32_Shdr){name_offset, type, 0, addr, offset, size};
    SET_IN_FILE_HEADER(layout, e_shnum, layout->section_count);
}

static void start_layout(struct layout *layout, const struct elf_file *file)
{
    *layout = (struct layout){.file = file, .section_count = 1, .size = sizeof layout->headers};
    const bool is_wide = file->word_bytes == 8;
    /* Up to the version, the classes have the same header. */
    layout->headers.file.wide = (Elf64_Ehdr){
        .e_ident = {ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, is_wide ? ELFCLASS64 : ELFCLASS32, ELFDATA2LSB,
                    EV_CURRENT},
        .e_type = ET_EXEC,
        .e_machine = file->machine,
        .e_version = EV_CURRENT,
    };
    SET_IN_FILE_HEADER(layout, e_shoff, offsetof(struct headers, sections));
    SET_IN_FILE_HEADER(layout, e_shentsize, is_wide ? sizeof(Elf64_Shdr) : sizeof(Elf32_Shdr));
    SET_IN_FILE_HEADER(layout, e_shstrndx, 1);
    add_header(layout, NAMES_NAME, SHT_STRTAB, 0, offsetof(struct headers, names),
               sizeof layout->headers.names);
}

/* Returns its offset. Each chunk of a large section gets one page, and not a part of two. */
static uint64_t add_section(struct layout *layout, const char *name, uint64_t addr, uint64_t size)
{
    const uint64_t offset = align_up(layout->size, size > SECTION_CHUNK_BYTES ? SECTION_CHUNK_BYTES : 16);
    add_header(layout, name, SHT_PROGBITS, addr, offset, size);
    layout->size = offset + size + VIEW_SLACK_BYTES;
    return offset;
}

static int give_image(__attribute__((unused)) Dwfl_Module *module, void **view_pointer,
                      __attribute__((unused)) const char *name, __attribute__((unused)) Dwarf_Addr base,
                      __attribute__((unused)) char **file_name, Elf **elf)
{
    struct view *view = *view_pointer;
    *elf = elf_memory((char *)view->image, view->image_bytes);
    return -1;
}

static int find_no_debug_file(__attribute__((unused)) Dwfl_Module *module,
                              __attribute__((unused)) void **view, __attribute__((unused)) const char *name,
                              __attribute__((unused)) Dwarf_Addr base,
                              __attribute__((unused)) const char *file_name,
                              __attribute__((unused)) const char *link_name,
                              __attribute__((unused)) GElf_Word link_crc,
                              __attribute__((unused)) char **debug_file_name)
{
    return -1;
}

static bool report_module(struct view *view)
{
    static const Dwfl_Callbacks callbacks = {.find_elf = give_image, .find_debuginfo = find_no_debug_file};
    view->dwfl = dwfl_begin(&callbacks);
    view->module = view->dwfl ? dwfl_report_module(view->dwfl, "", 0, UINT64_MAX) : NULL;
    if (!view->module)
        return false;
    void **context;
    dwfl_module_info(view->module, &context, NULL, NULL, NULL, NULL, NULL, NULL);
    *context = view;
    return dwfl_report_end(view->dwfl, NULL, NULL) == 0;
}

static uint8_t *allocate_image(size_t size)
{
    if (size <= MOST_HEAP_BYTES)
        return calloc(1, size);
    void *image =
        mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    return image == MAP_FAILED ? NULL : image;
}

void view_free(struct view *view)
{
    if (!view)
        return;
    dwfl_end(view->dwfl);
    if (view->image_bytes <= MOST_HEAP_BYTES)
        free(view->image);
    else if (view->image)
        munmap(view->image, view->image_bytes);
    free(view);
}
DEFINE_CLEANUP(struct view *, view_free)

struct view *view_new(const struct elf_file *file, struct section *const *sections, size_t count)
{
    struct layout layout;
    uint64_t offsets[VIEW_MOST_SECTIONS];
    start_layout(&layout, file);
    for (size_t i = 0; i < count; i++)
        if (sections[i])
            offsets[i] = add_section(&layout, sections[i]->name, sections[i]->addr, sections[i]->size);
    const bool has_sections = layout.size > sizeof layout.headers;
    CLEANUP(view_freep) struct view *view = has_sections ? calloc(1, sizeof *view) : NULL;
    if (!view)
        return NULL;
    view->image_bytes = layout.size;
    view->image = allocate_image(layout.size);
    if (!view->image || !report_module(view)) {
        for (size_t i = 0; i < count; i++)
            if (sections[i])
                sections[i]->lacked_memory = true;
        return NULL;
    }
    memcpy(view->image, &layout.headers, sizeof layout.headers);
    for (size_t i = 0; i < count; i++)
        if (sections[i])
            section_move(sections[i], view->image + offsets[i]);
    return TAKE(view);
}

Dwfl_Module *view_module(const struct view *view)
{
    return view ? view->module : NULL;
}

int view_write_file(const struct elf_file *file, const struct view_part *parts, size_t count)
{
    struct layout layout;
    start_layout(&layout, file);
    CLEANUP(closep) int fd = memfd_create("snapstack-dwarf", MFD_CLOEXEC);
    for (size_t i = 0; i < count; i++) {
        const struct cursor *contents = &parts[i].contents;
        if (contents->size == 0)
            continue;
        const uint64_t offset = add_section(&layout, parts[i].name, 0, contents->size);
        if (lseek(fd, (off_t)offset, SEEK_SET) < 0 || !file_write_all(fd, contents->bytes, contents->size))
            return -1;
    }
    const bool is_written = lseek(fd, 0, SEEK_SET) == 0 &&
                            file_write_all(fd, &layout.headers, sizeof layout.headers) &&
                            ftruncate(fd, (off_t)layout.size) == 0;
    return is_written ? TAKE_FD(fd) : -1;
}
