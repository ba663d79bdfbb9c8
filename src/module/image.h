/* One executable or library with its debug files, each opened when first needed. Addresses are the file's. */
#pragma once

#include "module/cfi.h"
#include "module/debug_file.h"
#include "module/module.h"
#include "module/symtab.h"
#include "runtime/pclntab.h"

struct image_cache {
    struct module_options options;
    struct table images;      /* by what identifies a mapped file */
    size_t spare_descriptors; /* how many more files may keep theirs */
    struct debuginfod *debuginfod;
    bool checked_user_folders;
};

struct image {
    struct module_info info;
    struct image_cache *cache;
    /* A process that has it loaded, for as long as there is one. Its root is where debug files are sought. */
    struct snapshot *snapshot;
    const char *note; /* what each such process is told, or NULL */

    struct elf_file *file; /* NULL if not even the headers are known */
    const char *file_path; /* where the file was found */
    bool is_on_host;       /* file_path is in our own root, not the target's */
    bool is_debug_file_on_host;
    bool shares_our_root;
    bool was_unloaded_early; /* or its process ended, before the file was found: search again */

    /* Each of these is made on first use. */
    struct elf_file *debug_file, *mini_debug_file;
    struct cfi eh_frame;
    struct debug_file dwarf;
    struct symtab symtab;
    struct pclntab go_table;

    bool has_go_table;
    bool tried_debug_file, tried_eh_frame, tried_dwarf, tried_symtab, tried_go_table;
};

/* The image for a key, which the caller fills in if it is new. NULL when memory runs out. */
struct image *image_cache_intern(struct image_cache *cache, const void *key, size_t key_bytes, bool *is_new);

/* Prepares a file to stay open for the life of the cache, and returns it. It may be NULL. */
struct elf_file *image_cache_keep(struct image_cache *cache, struct elf_file *file);

/* Text that lives as long as the cache, or NULL. */
__attribute__((format(printf, 2, 3))) const char *image_printf(struct image *image, const char *format, ...);

/* Tells the user something about the image, in the report if that is still possible. */
__attribute__((format(printf, 2, 3))) void image_note(struct image *image, const char *format, ...);

/* The image's DWARF, from its own file or a separate one; empty if there is none. */
struct debug_file *image_dwarf(struct image *image);

/* Reads what the file holds for an address, and returns the count. */
size_t image_read(const struct image *image, uint64_t addr, void *buffer, size_t size);

Dwarf_Frame *image_cfi_frame(struct image *image, uint64_t addr);

/* Loads the symbols, for which it may have to look for a debug file while the process is still there. */
struct symtab *image_symtab(struct image *image);
bool image_symbol_at(struct image *image, uint64_t addr, struct symtab_match *ret);

/* The start of the function that holds addr, by the unwind tables alone; or 0. */
uint64_t image_function_start(struct image *image, uint64_t addr);

/* NULL if it has no Go code. */
const struct pclntab *image_go_table(struct image *image);
