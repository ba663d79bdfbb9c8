/* The inside of the DWARF reader: files, units, entries and their values. */
#pragma once

#include <dwarf.h>

#include "symbol/debug_info.h"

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
    DEBUG_SECTION_COUNT
};

/* The main file, a dwz file, or a split one. */
struct debug_file {
    struct debug_info *owner;
    struct elf_file *elf;
    struct section *sections[DEBUG_SECTION_COUNT];
    VECTOR(uint64_t) unit_ends; /* of the first so many units */
};

struct debug_info {
    struct image *image;
    struct arena *arena;
    struct debug_file *main, *dwz, *package;
    bool tried_dwz;
    struct table files;         /* by number */
    struct table units;         /* by file and offset */
    struct table abbreviations; /* by file, offset and format */
    struct table names;         /* of functions, by file and offset */

    uint64_t lowest_code_addr; /* linkers move what they discard below it */
    uint64_t steps_left;       /* for this batch; damaged tables can refer to the same lists without end */
    bool is_damaged, told_damage, told_split_missing;
};

/* The sizes that values have in a unit or a line table. */
struct debug_format {
    uint16_t version;
    uint8_t offset_bytes;
    uint8_t addr_bytes;
};

/* An attribute's value as it is stored. */
struct debug_value {
    uint32_t form; /* 0 if the attribute is absent */
    uint64_t number;
    const char *string; /* for DW_FORM_string */
};

/* The attributes that we use. */
enum debug_field {
    FIELD_IGNORED,
    FIELD_NAME,
    FIELD_LINKAGE_NAME,
    FIELD_ORIGIN, /* the entry that this one is an instance or the definition of */
    FIELD_LOW_PC,
    FIELD_HIGH_PC,
    FIELD_RANGES,
    FIELD_CALL_FILE,
    FIELD_CALL_LINE,
    FIELD_CALL_COLUMN,
    FIELD_LINE_TABLE,
    FIELD_FOLDER,
    FIELD_SPLIT_NAME,
    FIELD_SPLIT_ID,
    FIELD_ADDR_BASE,
    FIELD_STRINGS_BASE,
    FIELD_RNGLISTS_BASE,
    FIELD_SPLIT_RANGES_BASE,
    FIELD_COUNT
};

struct debug_entry {
    struct debug_value fields[FIELD_COUNT];
};

struct debug_abbreviation {
    uint64_t code;
    uint32_t tag;
    bool has_children;
    bool has_code; /* its entries say where their instructions are */
    bool has_fixed_size;
    uint32_t fixed_bytes;
    uint32_t attribute_count;
    const struct debug_attribute *attributes;
};

struct debug_unit {
    struct debug_file *file;
    struct debug_format format;
    uint8_t type;
    uint64_t offset;
    uint64_t entries_offset;
    uint64_t end;
    struct debug_abbreviations *abbreviations;
    struct debug_entry root;
    uint64_t split_id;

    const struct debug_unit *skeleton; /* of a split unit */
    struct debug_unit *split;          /* of a skeleton, once it has been found */
    bool tried_split;

    uint64_t base_addr;
    uint64_t addr_base, strings_base, rnglists_base, ranges_base;
};

/* A function, or an inlined call in one, that holds some query's address. */
struct debug_scope {
    const struct debug_scope *caller;    /* NULL for a function */
    const struct debug_scope *enclosing; /* in the tree of entries */
    struct debug_unit *unit;
    uint64_t offset;
    size_t depth;
    uint64_t call_file;
    uint32_t call_line;
    uint32_t call_column;
};

/* Queries in order of address. */
struct debug_batch {
    struct debug_query *queries;
    size_t count;
};

/* False once the batch has taken more steps than any sound file needs. */
static inline bool debug_spend(struct debug_info *info, uint64_t steps)
{
    info->steps_left -= MIN(steps, info->steps_left);
    info->is_damaged |= info->steps_left == 0;
    return info->steps_left > 0;
}

/* debug_value.c */

/* Reads the length that starts a unit or a table, and sets format->offset_bytes by it. */
uint64_t debug_read_length(struct cursor *cursor, struct debug_format *format);
/* How many bytes a form takes, or -1 if that varies. */
int debug_form_bytes(uint32_t form, struct debug_format format);
struct debug_value debug_read_value(struct cursor *cursor, uint32_t form, struct debug_format format);

/* A number in a table of a section; 0 if it is not there. */
uint64_t debug_table_entry(struct section *section, uint64_t base, uint64_t index, size_t entry_bytes);
/* NULL if the value is absent, or no string. */
const char *debug_string(const struct debug_unit *unit, struct debug_value value);
bool debug_is_address(struct debug_value value);
uint64_t debug_address(const struct debug_unit *unit, struct debug_value value);
/* The unit of the entry that a value refers to, or NULL; and the entry's offset in its section. */
struct debug_unit *debug_reference(struct debug_unit *unit, struct debug_value value, uint64_t *offset);

/* debug_unit.c */

/* ending is "" or ".dwo". NULL for a NULL file. */
struct debug_file *debug_file_of(struct debug_info *info, struct elf_file *elf, const char *ending);
/* The file that dwz made, or NULL. */
struct debug_file *debug_dwz_file(struct debug_info *info);
void debug_release_units(struct debug_info *info);

/* Where the unit at offset ends, or 0 if there is none. */
uint64_t debug_unit_end(struct debug_file *file, uint64_t offset);
/* NULL if it is damaged. abbreviations_base is 0, except in a package. */
struct debug_unit *debug_unit_at(struct debug_file *file, uint64_t offset, uint64_t abbreviations_base);
struct debug_unit *debug_unit_around(struct debug_file *file, uint64_t offset);

/* Reads the code that starts an entry. NULL at the end of a list of children; or, failing the cursor, if the
 * code is unknown. The result holds until the next call. */
const struct debug_abbreviation *debug_read_code(struct debug_unit *unit, struct cursor *cursor);
/* Read the rest of an entry, or step over it. */
void debug_read_fields(const struct debug_unit *unit, const struct debug_abbreviation *abbreviation,
                       struct cursor *cursor, struct debug_entry *ret);
void debug_skip_fields(const struct debug_unit *unit, const struct debug_abbreviation *abbreviation,
                       struct cursor *cursor);
bool debug_entry_at(struct debug_unit *unit, uint64_t offset, struct debug_entry *ret);

/* debug_range.c */

typedef void debug_visitor(struct debug_query *query, void *context);

/* Visits the queries in [start, end). */
void debug_visit_range(struct debug_info *info, struct debug_batch batch, uint64_t start, uint64_t end,
                       debug_visitor *visit, void *context);
/* Visits the queries that lie in an entry's code. */
void debug_visit_entry(const struct debug_unit *unit, const struct debug_entry *entry,
                       struct debug_batch batch, debug_visitor *visit, void *context);

/* debug_line.c */

struct debug_file_name {
    const char *path; /* once it has been put together */
    uint64_t folder;  /* an index */
    struct debug_value name;
};

struct debug_lines {
    const struct debug_unit *unit;
    VECTOR(struct debug_value) folders;
    VECTOR(struct debug_file_name) files;
};

/* Sets the line of each query, and fills in the names of the unit's files. */
void debug_find_lines(const struct debug_unit *unit, struct debug_batch batch, struct debug_lines *ret);
/* NULL if the index is not in the table. */
const char *debug_file_path(struct debug_lines *lines, uint64_t index);
void debug_lines_free(struct debug_lines *lines);

/* debug_scope.c */

/* Sets the innermost scope of each query. */
void debug_find_scopes(struct debug_unit *unit, struct debug_batch batch);
/* The mangled name if there is one; or NULL. */
const char *debug_scope_name(const struct debug_scope *scope);

/* debug_split.c */

/* The unit with a skeleton's entries, from a .dwo or .dwp file; or else the unit itself. */
struct debug_unit *debug_full_unit(struct debug_unit *unit);
