/* A file's DWARF as libdw sees it, in a view that is filled in ahead of it. */
#pragma once

#include "module/view.h"

/* The sections that lines, inlined calls and unwinding need. libdw sees no others. */
enum debug_section {
    DEBUG_INFO,
    DEBUG_ABBREV,
    DEBUG_STR,
    DEBUG_LINE,
    DEBUG_LINE_STR,
    DEBUG_RANGES,
    DEBUG_RNGLISTS,
    DEBUG_STR_OFFSETS,
    DEBUG_ADDR,
    DEBUG_ARANGES,
    DEBUG_FRAME,
    DEBUG_SECTION_COUNT
};

struct debug_file {
    struct elf_file *elf;
    struct view *view;
    Dwarf *dwarf; /* NULL if the file has no DWARF */
    struct section *sections[DEBUG_SECTION_COUNT];
    uint64_t next_unit; /* the units before this offset are ready to be found */
    size_t unit_count;
};

/* Reads nothing yet. elf may be NULL. */
void debug_file_open(struct debug_file *file, struct elf_file *elf);
void debug_file_close(struct debug_file *file);

/* The rules of .debug_frame at an address, which the caller frees; or NULL. */
Dwarf_Frame *debug_file_frame(struct debug_file *file, uint64_t addr);

/* Where the unit at offset has its first entry and its end. False if there is none. */
bool debug_file_unit_bounds(struct debug_file *file, uint64_t offset, Dwarf_Off *root, Dwarf_Off *end);

/* Lets libdw find the entries up to offset in .debug_info, for which it goes through the start of every unit
 * before them. */
void debug_file_reach(struct debug_file *file, uint64_t offset);
