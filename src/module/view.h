/* Shows some sections of a file to libdwfl, as an ELF image in our own memory.
 *
 * Given the file itself, libdw would map it, and die if it shrank; would inflate every debug section whole,
 * which for libc takes longer than our whole run; and would follow its links to other files, out of the
 * target's root and into FIFOs. In a view a section starts as zeros, which cost nothing, and is filled in as
 * it is read. So whatever libdw is about to look at must go through section_read first. */
#pragma once

#include <elfutils/libdwfl.h>

#include "module/elf_file.h"

/* This many bytes after each section belong to no other. */
#define VIEW_SLACK_BYTES 64
#define VIEW_MOST_SECTIONS 12

struct view;

/* Moves the sections, of which any may be NULL, into a new view, which must outlive their use. Its module has
 * the file's own addresses. NULL without any section, or if memory runs out. */
struct view *view_new(const struct elf_file *file, struct section *const *sections, size_t count);
void view_free(struct view *view);

Dwfl_Module *view_module(const struct view *view);

struct view_part {
    const char *name;
    struct cursor contents;
};

/* A memfd with an ELF file like file that has just these parts; or -1. */
int view_write_file(const struct elf_file *file, const struct view_part *parts, size_t count);
