/* Where files are looked for. Only regular files are opened, and a path that comes from the target or its
 * files never leads out of the target's root or the sysroot.
 *
 * This is why libdwfl's searches are not used: they open any kind of file in our own root, and ask debuginfod
 * whenever DEBUGINFOD_URLS is set. */
#pragma once

#include "module/image.h"

enum search_root {
    SEARCH_SYSROOT,
    SEARCH_TARGET, /* a live process's root; for a core without a sysroot, ours */
    SEARCH_HOST,   /* for paths that the user gave */
};

/* Lets the target's root be searched after the process has gone, if it is the same as ours. */
void search_remember_root(struct image *image);

/* The ELF file at a path, or NULL with errno set: ENOEXEC if what is there is something else. */
struct elf_file *search_open(const struct image *image, enum search_root root, const char *path);

/* The executable or library with a build ID, from a build-ID folder or debuginfod; or NULL. */
struct elf_file *search_by_build_id(struct image *image, const char *build_id, const char **path);

/* The image's separate debug file, or NULL. Records in the image where it was found. */
struct elf_file *search_debug_file(struct image *image);

/* The file with the DWARF that dwz moved out of dwarf_file, or NULL. */
struct elf_file *search_dwz_file(struct image *image, const struct elf_file *dwarf_file);

/* A .dwo or .dwp file that passes the test, or NULL. folder, where it was compiled, may be NULL. */
struct elf_file *search_split_file(struct image *image, const char *folder, const char *name,
                                   bool (*is_right)(struct elf_file *file, void *context), void *context);
