/* Finds the ELF file behind an address, makes sure that it is the one that was mapped, and opens it and
 * its debug file when they are first needed. Addresses are the process's, unless a comment says otherwise. */
#pragma once

#include <elfutils/libdw.h>

#include "base/message.h"
#include "runtime/pclntab.h"
#include "snapshot/snapshot.h"

struct module_options {
    const char *executable; /* these three may be NULL */
    const char *sysroot;
    const char *debuginfo_path;
    bool debuginfod;
    uint64_t timeout_ms; /* how long a debuginfod server may stay silent; 0 for the default */
    const struct messenger *messenger;
};

/* Opened files, shared by all processes of a report. Only the first few keep a descriptor. */
struct image_cache;
/* What the options point to must outlive it. NULL when memory runs out. */
struct image_cache *image_cache_new(const struct module_options *options);
void image_cache_free(struct image_cache *cache);
/* Tells of the files for which memory ran out, once all names and lines have been asked for. */
void image_cache_note_lack_of_memory(struct image_cache *cache);

/* One file's contents. It lives as long as the cache, so its address can key other caches. */
struct image;

/* An image as one process has loaded it. It lives as long as the module_map. */
struct module {
    struct module_span span;
    struct image *image; /* never NULL; span.info->state tells whether the file is missing */
};

/* The modules of one snapshot. It follows the snapshot's layout_version. */
struct module_map;
struct module_map *module_map_new(struct image_cache *cache, struct snapshot *snapshot);
void module_map_free(struct module_map *map);

/* The module that holds addr, or NULL. A file that is missing or of another build gets a note. */
const struct module *module_find(struct module_map *map, uint64_t addr);
/* Identifies every module, so that the snapshot lists them all. */
void module_find_all(struct module_map *map);
/* Takes back the notes on files that no stack has a frame in. One that was unloaded while it was identified
 * can look missing or rebuilt. */
void module_retract_notes(struct module_map *map);

/* Reads memory, or where a core lacks it, the unchanging part of a module's file. Returns the count. */
size_t module_read(struct module_map *map, uint64_t addr, void *buffer, size_t size);
/* Whether addr is in code: an executable mapping, or an executable segment of a module. */
bool module_is_code(struct module_map *map, uint64_t addr);

/* The unwind rules at addr, from .eh_frame or else .debug_frame; or NULL. The caller frees them. */
Dwarf_Frame *module_cfi_frame(const struct module *module, uint64_t addr);

struct module_symbol {
    const char *name; /* not demangled; lives as long as the image */
    uint64_t start;
    uint64_t size;
};

/* Says that the symbol at addr will be asked for, which makes that cheaper. */
void module_expect_symbol(const struct module *module, uint64_t addr);
/* The function or object that covers addr, never a mere neighbour. */
bool module_symbol_at(const struct module *module, uint64_t addr, struct module_symbol *ret);
bool module_symbol_named(const struct module *module, const char *name, struct module_symbol *ret);

/* Go's table of functions, which has the file's addresses. NULL for other modules. */
const struct pclntab *module_go_table(const struct module *module);
