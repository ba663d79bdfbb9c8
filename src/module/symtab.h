/* The functions and variables of an image, from up to two ELF symbol tables. Addresses are the file's.
 *
 * dwfl_module_addrinfo takes 190 us for each address in libc, and answers with a neighbour in a gap. */
#pragma once

#include "base/table.h"
#include "module/elf_file.h"

struct symtab_source {
    const struct elf_file *file;
    struct section *symbols;
    struct section *strings;
    bool is_complete; /* it lists local functions too */
};

/* A zeroed one is empty. */
struct symtab {
    struct symtab_source sources[2];
    size_t source_count;
    VECTOR(struct symtab_entry) entries;
    /* A bit for each piece of code in which lookups are expected. While there are some, functions elsewhere
     * are left out of the entries. */
    uint64_t *expected;
    size_t scan_count;
    uint64_t *reach;         /* once the entries are sorted: the highest end among each and those before it */
    struct table names;      /* those that have been read, by their place */
    struct table bare_names; /* those that had a version, without it */
};

struct symtab_match {
    const char *name; /* without a version; lives as long as the symtab and its files */
    uint64_t start;
    uint64_t size;
    bool is_size_guessed; /* the symbol has none, and is taken to run up to the next */
};

/* Says, before any table is added, that addr will be looked up. Most reports need a few dozen of many
 * thousand symbols. Other addresses can still be looked up, at the cost of reading the tables again. */
void symtab_expect(struct symtab *symtab, uint64_t addr);

/* Adds the file's table of a type, SHT_SYMTAB or SHT_DYNSYM. False if it has none, or is NULL. */
bool symtab_add(struct symtab *symtab, const struct elf_file *file, uint32_t type);
void symtab_free(struct symtab *symtab);

/* The innermost symbol that covers addr; of its aliases, the public one. */
bool symtab_find(struct symtab *symtab, uint64_t addr, struct symtab_match *ret);
bool symtab_find_named(struct symtab *symtab, const char *name, struct symtab_match *ret);
