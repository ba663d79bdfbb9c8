/* object_jit OBJECT [quietly]: loads an object file made from shared_object.c as a JIT compiler would, and
 * unless told otherwise announces it through GDB's JIT interface: park < hidden_step < exported_entry < main.
 */
#include <fcntl.h>
#include <link.h>
#include <stdint.h>
#include <sys/mman.h>

#include "program.h"

#define ROOM_BYTES (1 << 20)

struct jit_entry {
    struct jit_entry *next, *previous;
    const char *file;
    uint64_t file_size;
};

volatile struct {
    uint32_t version, action;
    struct jit_entry *relevant, *first;
} __jit_debug_descriptor = {.version = 1};

static char *map_memory(int protection)
{
    return mmap(NULL, ROOM_BYTES, protection, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
}

/* The code calls only within its section and through a pointer, so it needs no relocation. */
static uintptr_t load(char *file, char *memory)
{
    const ElfW(Ehdr) *header = (void *)file;
    ElfW(Shdr) *sections = (void *)(file + header->e_shoff);
    const ElfW(Shdr) *table = NULL;
    for (ElfW(Shdr) *section = sections; section < sections + header->e_shnum; section++) {
        if (section->sh_flags & SHF_ALLOC)
            section->sh_addr =
                (uintptr_t)memcpy(memory + section->sh_offset, file + section->sh_offset, section->sh_size);
        if (section->sh_type == SHT_SYMTAB)
            table = section;
    }
    for (size_t i = 0; table && i < table->sh_size / sizeof(ElfW(Sym)); i++) {
        const ElfW(Sym) *symbol = (ElfW(Sym) *)(file + table->sh_offset) + i;
        if (strcmp(file + sections[table->sh_link].sh_offset + symbol->st_name, "exported_entry") == 0)
            return sections[symbol->st_shndx].sh_addr + symbol->st_value;
    }
    abort();
}

int main(int argc, char **argv)
{
    char *file = map_memory(PROT_READ | PROT_WRITE), *memory = map_memory(PROT_READ | PROT_WRITE | PROT_EXEC);
    static struct jit_entry entry;
    entry.file = file;
    entry.file_size = (uint64_t)read(open(argv[1], O_RDONLY), file, ROOM_BYTES);
    void (*run)(void (*)(void)) = (void *)load(file, memory);
    __builtin___clear_cache(memory, memory + ROOM_BYTES);
    if (argc == 2)
        __jit_debug_descriptor.first = __jit_debug_descriptor.relevant = &entry;
    run(park);
    NO_TAIL_CALL();
    return 0;
}
