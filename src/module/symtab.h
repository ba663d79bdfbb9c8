/* The functions and variables of an image, from up to two ELF symbol tables. Addresses are the file's.
 *
 * dwfl_module_addrinfo takes 190 us for each address in libc, and answers with a neighbour in a gap. */
#pragma once

#include "base/table.h"
#include "module/elf_file.h"

struct symtab_source {
    const struct elf_file *file;
    struct section *strings;
    bool is_complete; /* it lists local functions too */
};

/* A zeroed one is empty. */
struct symtab {
    struct symtab_source sources[2];
    size_t source_count;
    VECTOR(struct symtab_entry) entries;
    size_t scan_count;
    uint64_t *reach;    /* once the entries are sorted: the highest end among each and those before it */
    struct table names; /* those that had a version, without it */
};

struct symtab_match {
    const char *name; /* without a version; lives as long as the symtab and its files */
    uint64_t start;
    uint64_t size;
    bool is_size_guessed; /* the symbol has none, and is taken to run up to the next */
};

/* Adds the file's table of a type, SHT_SYMTAB or SHT_DYNSYM. False if it has none, or is NULL. */
bool symtab_add(struct symtab *symtab, const struct elf_file *file, uint32_t type);
void symtab_free(struct symtab *symtab);

/* The innermost symbol that covers addr; of its aliases, the public one. */
bool symtab_find(struct symtab *symtab, uint64_t addr, struct symtab_match *ret);
bool symtab_find_named(struct symtab *symtab, const char *name, struct symtab_match *ret);
