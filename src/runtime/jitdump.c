/* jit-PID.dump: a header, and records of code that was loaded or moved and of its lines. */
#include "base/escape.h"
#include "runtime/jit_file.h"

#define JITDUMP_MAGIC 0x4A695444
#define JITDUMP_VERSION 1
#define HEADER_BYTES 40
#define PREFIX_BYTES 16 /* of a record: type, size and time */
#define LOAD_NAME_OFFSET 56
#define MOVE_BYTES 64
#define LINE_NUMBERS_BYTES 16 /* of an entry: address, line and column */

#define MOST_LINES_BYTES (16 * MIB)
#define READ_AHEAD_BYTES (64 * KIB)
#define USUAL_NAME_BYTES 512

/* V8 fills the header's padding with this, and adds the size of an ELF header to the address of each line. */
#define V8_PADDING 0xDEADBEEF
#define V8_LINE_BIAS_BYTES 64
#define V8_RECORD_ALIGNMENT 8

enum record_type { RECORD_LOAD, RECORD_MOVE, RECORD_LINES };

/* The value of a range that code has left. */
#define NO_CODE UINT64_MAX

static void read_header(struct jit_file *file)
{
    struct cursor header = jit_file_view(file, 0, HEADER_BYTES, READ_AHEAD_BYTES);
    if (cursor_left(&header) < HEADER_BYTES)
        return;
    const uint32_t magic = cursor_u32(&header);
    const uint32_t version = cursor_u32(&header);
    const uint32_t header_bytes = cursor_u32(&header);
    cursor_u32(&header); /* the machine */
    file->is_of_v8 = cursor_u32(&header) == V8_PADDING;
    if (magic != JITDUMP_MAGIC || header_bytes < HEADER_BYTES)
        file->fault = "is not a little-endian jitdump file";
    else if (version > JITDUMP_VERSION)
        file->fault = "is of a later jitdump version than 1";
    else
        file->done_bytes = header_bytes;
}

static bool add_code(struct jit_file *file, struct jit_code code)
{
    file->latest_addr = code.start;
    return file->codes.count < RANGE_MAP_MOST_RANGES && VECTOR_PUSH(&file->codes, code) &&
           range_map_put(&file->ranges,
                         (struct range_entry){code.start, code.start + code.size, file->codes.count - 1});
}

static const struct jit_code *find_code(const struct jit_file *file, uint64_t addr)
{
    uint64_t index;
    return range_map_find(&file->ranges, addr, &index) && index != NO_CODE ? &file->codes.items[index] : NULL;
}

/* Loads and moves begin alike: process, thread, an address that is not used, and that of the code. */
static uint64_t read_code_addr(struct cursor *body)
{
    cursor_take(body, 2 * sizeof(uint32_t) + sizeof(uint64_t));
    return cursor_u64(body);
}

static bool take_load(struct jit_file *file, struct cursor body)
{
    struct jit_code code = {.start = read_code_addr(&body), .load_offset = file->done_bytes};
    code.size = cursor_u64(&body);
    code.lines_offset = TAKE_AND_SET(file->pending_lines_offset, 0);
    return !cursor_ok(&body) || add_code(file, code);
}

static bool take_move(struct jit_file *file, struct cursor body)
{
    const uint64_t old_start = read_code_addr(&body);
    const uint64_t new_start = cursor_u64(&body);
    const struct jit_code *old = find_code(file, old_start);
    if (!cursor_ok(&body) || !old || old->start != old_start)
        return true;
    struct jit_code moved = *old;
    moved.start = new_start;
    return range_map_put(&file->ranges, (struct range_entry){old_start, old_start + moved.size, NO_CODE}) &&
           add_code(file, moved);
}

static bool read_more(struct jit_file *file)
{
    if (!file->done_bytes)
        read_header(file);
    while (file->done_bytes && !file->fault) {
        struct cursor record = jit_file_view(file, file->done_bytes, MOVE_BYTES, READ_AHEAD_BYTES);
        const uint32_t type = cursor_u32(&record);
        const uint32_t size = cursor_u32(&record);
        cursor_u64(&record); /* the time */
        /* Zeros are room that a runtime has made for what it will write. */
        if (!cursor_ok(&record) || !size || size > file->size_bytes - file->done_bytes)
            break;
        if (size < PREFIX_BYTES) {
            file->fault = "has a damaged record, and the rest of it was left out";
            break;
        }
        const struct cursor body = cursor_slice(&record, MIN(size, MOVE_BYTES) - PREFIX_BYTES);
        if ((type == RECORD_LOAD && !take_load(file, body)) ||
            (type == RECORD_MOVE && !take_move(file, body)))
            return false;
        if (type == RECORD_LINES)
            file->pending_lines_offset = file->done_bytes;
        file->done_bytes += size;
    }
    return true;
}

/* A record's body, or as much of it as the limit allows. */
static struct cursor view_body(struct jit_file *file, uint64_t offset, size_t most_bytes)
{
    struct cursor record = jit_file_view(file, offset, PREFIX_BYTES, USUAL_NAME_BYTES);
    cursor_u32(&record);
    const uint32_t size = cursor_u32(&record);
    record = jit_file_view(file, offset, MIN(size, most_bytes), 0);
    record = cursor_slice(&record, MIN(size, most_bytes));
    cursor_take(&record, PREFIX_BYTES);
    return record;
}

/* Goes through a record's entries, each of which holds from its address to that of the next, and says whether
 * they make sense. With own_path, each has as many bytes as that in place of a path. */
static bool read_lines(struct cursor entries, uint64_t first_addr, uint64_t code_offset, const char *own_path,
                       struct jit_symbol *symbol)
{
    const char *path = own_path, *best_path = NULL;
    const size_t own_bytes = own_path ? strlen(own_path) + 1 : 0;
    uint64_t best_offset = 0;
    uint32_t best_line = 0;
    for (uint64_t left = cursor_u64(&entries); left > 0; left--) {
        const uint64_t offset = cursor_u64(&entries) - first_addr;
        const uint32_t line = cursor_u32(&entries);
        cursor_u32(&entries); /* the column */
        cursor_take(&entries, own_bytes);
        const char *name = own_path ? own_path : cursor_string(&entries);
        if (!cursor_ok(&entries) || offset > symbol->size)
            return false;
        if (strcmp(name, "\xff") != 0) /* which repeats the last */
            path = name;
        if (path && offset <= code_offset && offset >= best_offset) {
            best_offset = offset;
            best_path = path;
            best_line = line;
        }
    }

    symbol->file = best_path;
    symbol->line = best_line;
    return true;
}

/* In place of the path of a user's script, the V8 of node 20 writes as many stray bytes, NULs among them. The
 * path is also in the function's name, "JS:*f PATH:LINE:COLUMN", and the record's size tells its length. */
static const char *find_own_path(const char *name, struct cursor entries, struct arena *arena)
{
    const uint64_t count = cursor_u64(&entries);
    const char *column = strrchr(name, ':');
    const char *end = column ? memrchr(name, ':', (size_t)(column - name)) : NULL;
    for (const char *path = name + 1; count && end && path < end; path++) {
        const size_t length = (size_t)(end - path), entry_bytes = LINE_NUMBERS_BYTES + length + 1;
        if (path[-1] == ' ' && count <= cursor_left(&entries) / entry_bytes &&
            cursor_left(&entries) - count * entry_bytes < V8_RECORD_ALIGNMENT)
            return arena_strndup(arena, path, length);
    }
    return NULL;
}

static void find_line(struct jit_file *file, uint64_t lines_offset, uint64_t loaded_start,
                      uint64_t code_offset, struct arena *arena, struct jit_symbol *symbol)
{
    struct cursor body = view_body(file, lines_offset, MOST_LINES_BYTES);
    if (cursor_u64(&body) != loaded_start)
        return;
    const uint64_t first_addr = loaded_start + (file->is_of_v8 ? V8_LINE_BIAS_BYTES : 0);
    if (read_lines(body, first_addr, code_offset, NULL, symbol) &&
        (!symbol->file || !file->is_of_v8 || escape_text(arena, symbol->file) == symbol->file)) {
        symbol->file = arena_strdup(arena, symbol->file);
        return;
    }
    symbol->file = NULL;
    symbol->line = 0;
    const char *own_path = file->is_of_v8 ? find_own_path(symbol->name, body, arena) : NULL;
    if (own_path)
        read_lines(body, first_addr, code_offset, own_path, symbol);
}

static bool find(struct jit_file *file, uint64_t addr, struct arena *arena, struct jit_symbol *ret)
{
    const struct jit_code *code = find_code(file, addr);
    if (!code)
        return false;
    struct cursor body = view_body(file, code->load_offset, JIT_MOST_NAME_BYTES);
    const uint64_t loaded_start = read_code_addr(&body);
    cursor_seek(&body, LOAD_NAME_OFFSET);
    const struct cursor name = cursor_until(&body, '\0');
    struct jit_symbol symbol = {.start = code->start, .size = code->size};
    if (!cursor_left(&name) || !(symbol.name = cursor_copy(&name, arena)))
        return false;
    if (code->lines_offset)
        find_line(file, code->lines_offset, loaded_start, addr - code->start, arena, &symbol);
    *ret = symbol;
    return true;
}

const struct jit_format jitdump_format = {read_more, find};
