/* libunwind's own accessors take code to be mapped from the start of its file, which current linkers do not
 * do. So it gets registers from its own reading of a core, and memory and tables from us.
 *
 * The libraries are loaded when asked for, into a scope of their own. Linked in, libunwind's _Unwind_
 * functions could take the place of those that a caller's C++ code throws exceptions with. */
#include "unwind/libunwind.h"

#include <dlfcn.h>
#include <libunwind-coredump.h>

#include "base/file.h"
#include "module/image.h"

#define QUOTE(text) #text
#define NAME_OF(macro) QUOTE(macro)

/* The usual .eh_frame_hdr: version 1, a 4-byte pointer, a 4-byte count, and pairs of 4-byte offsets. */
#define TABLE_SIGNATURE 0x3b031b01
#define TABLE_HEADER_BYTES 12
#define TABLE_ENTRY_BYTES 8

/* libunwind exports this, but declares it in no header. */
int UNW_OBJ(dwarf_search_unwind_table)(unw_addr_space_t space, unw_word_t ip, unw_dyn_info_t *table,
                                       unw_proc_info_t *info, int needs_rules, void *context);
#define unw_search_table UNW_OBJ(dwarf_search_unwind_table)

/* clang-format off */
#define FOR_EACH_FUNCTION(X) \
    X(create_space, unw_create_addr_space) \
    X(destroy_space, unw_destroy_addr_space) \
    X(set_caching, unw_set_caching_policy) \
    X(start, unw_init_remote) \
    X(step, unw_step) \
    X(get_register, unw_get_reg) \
    X(get_info, unw_get_proc_info) \
    X(is_signal_frame, unw_is_signal_frame) \
    X(search_table, unw_search_table) \
    X(open_core, _UCD_create) \
    X(close_core, _UCD_destroy) \
    X(select_thread, _UCD_select_thread) \
    X(read_core_register, _UCD_access_reg)
/* clang-format on */

struct libunwind {
    void *walker_library;
    void *core_library;
#define DECLARE(member, function) __typeof__(function) *member; /* NOLINT(bugprone-macro-parentheses) */
    FOR_EACH_FUNCTION(DECLARE)
    unw_addr_space_t space;
    struct UCD_info *core;
    struct module_map *modules;
    struct table trampolines; /* whether a program counter is in one, by the address to look up */
    bool lacks_rule;          /* since the last step */
    bool lacks_memory;        /* the same */
};

static int access_memory(unw_addr_space_t space, unw_word_t addr, unw_word_t *value, int is_write,
                         void *context)
{
    (void)space;
    struct libunwind *engine = context;
    *value = 0;
    /* It reads tables by aligned words, of which the last may reach past the end of a segment. */
    const size_t got = is_write ? 0 : module_read(engine->modules, addr, value, sizeof *value);
    engine->lacks_memory |= !got;
    return got ? 0 : -UNW_EINVAL;
}

static int access_register(unw_addr_space_t space, unw_regnum_t number, unw_word_t *value, int is_write,
                           void *context)
{
    const struct libunwind *engine = context;
    return engine->read_core_register(space, number, value, is_write, engine->core);
}

static bool find_table(struct libunwind *engine, uint64_t addr, unw_dyn_info_t *ret)
{
    const struct module *module = module_find(engine->modules, addr);
    const struct segment *segment =
        module && module->image->file ? elf_file_segment(module->image->file, PT_GNU_EH_FRAME) : NULL;
    if (!segment)
        return false;
    const uint64_t table_addr = module->span.bias + segment->addr;
    uint8_t bytes[TABLE_HEADER_BYTES];
    struct cursor header = cursor_over(bytes, module_read(engine->modules, table_addr, bytes, sizeof bytes));
    const uint32_t signature = cursor_u32(&header);
    cursor_u32(&header); /* where .eh_frame is */
    *ret = (unw_dyn_info_t){
        .start_ip = module->span.start,
        .end_ip = module->span.end,
        .format = UNW_INFO_FORMAT_REMOTE_TABLE,
        .u.rti.segbase = table_addr,
        .u.rti.table_data = table_addr + TABLE_HEADER_BYTES,
        .u.rti.table_len = (uint64_t)cursor_u32(&header) * TABLE_ENTRY_BYTES / sizeof(unw_word_t),
    };
    return cursor_ok(&header) && signature == TABLE_SIGNATURE && addr >= ret->start_ip && addr < ret->end_ip;
}

static int find_rules(unw_addr_space_t space, unw_word_t addr, unw_proc_info_t *info, int needs_rules,
                      void *context)
{
    struct libunwind *engine = context;
    unw_dyn_info_t table;
    const int result = find_table(engine, addr, &table)
                           ? engine->search_table(space, addr, &table, info, needs_rules, engine)
                           : -UNW_ENOINFO;
    engine->lacks_rule |= result < 0;
    /* Any other error than this ends the step, where this one would make it try the frame pointer. */
    return result == -UNW_ENOINFO ? -UNW_EINVAL : result;
}

static void put_rules(unw_addr_space_t space, unw_proc_info_t *info, void *context)
{
    (void)space, (void)info, (void)context;
}

/* NOLINTNEXTLINE(readability-non-const-parameter): libunwind sets the type */
static int find_registered_code(unw_addr_space_t space, unw_word_t *list_addr, void *context)
{
    (void)space, (void)list_addr, (void)context;
    return -UNW_ENOINFO;
}

static bool find_function(const struct libunwind *engine, const char *name, void *member)
{
    void *function = dlsym(engine->walker_library, name);
    if (!function)
        function = dlsym(engine->core_library, name);
    memcpy(member, &function, sizeof function);
    return function;
}

static bool load(struct libunwind *engine)
{
    /* The second has references that only its own accessors follow, and does not name the library for them.
     */
    engine->walker_library =
        dlopen("libunwind-" NAME_OF(UNW_TARGET) ".so.8", RTLD_LAZY | RTLD_LOCAL | RTLD_NODELETE);
    engine->core_library = engine->walker_library
                               ? dlopen("libunwind-coredump.so.0", RTLD_LAZY | RTLD_LOCAL | RTLD_NODELETE)
                               : NULL;
#define FIND(member, function) &&find_function(engine, NAME_OF(function), &engine->member)
    return engine->core_library FOR_EACH_FUNCTION(FIND);
}

struct snapstack_error *libunwind_open(int core_fd, struct module_map *modules, struct libunwind **ret)
{
    CLEANUP(libunwind_freep) struct libunwind *engine = calloc(1, sizeof *engine);
    if (!engine)
        return error_no_memory();
    engine->modules = modules;
    if (!load(engine))
        return error_new(SNAPSTACK_ERR_UNSUPPORTED,
                         "cannot load libunwind (%s): install it, as from the package libunwind8", dlerror());
    unw_accessors_t accessors = {
        .find_proc_info = find_rules,
        .put_unwind_info = put_rules,
        .get_dyn_info_list_addr = find_registered_code,
        .access_mem = access_memory,
        .access_reg = access_register,
    };
    if (!(engine->core = engine->open_core(file_fd_link(core_fd).path)) ||
        !(engine->space = engine->create_space(&accessors, 0)))
        return error_new(SNAPSTACK_ERR_SYSTEM,
                         "libunwind cannot open the core's registers; is /proc mounted?");
    engine->set_caching(engine->space, UNW_CACHE_GLOBAL);
    *ret = TAKE(engine);
    return NULL;
}

void libunwind_free(struct libunwind *engine)
{
    if (!engine)
        return;
    if (engine->space)
        engine->destroy_space(engine->space);
    if (engine->core)
        engine->close_core(engine->core);
    if (engine->core_library)
        dlclose(engine->core_library);
    if (engine->walker_library)
        dlclose(engine->walker_library);
    table_free(&engine->trampolines);
    free(engine);
}

/* libunwind knows a signal's frame once it has looked up the rules, which it does anew each time. */
static bool is_in_trampoline(struct libunwind *engine, unw_cursor_t *cursor, uint64_t addr)
{
    bool is_new;
    bool *answer = table_intern(&engine->trampolines, &addr, sizeof addr, sizeof *answer, &is_new);
    if (answer && !is_new)
        return *answer;
    unw_proc_info_t info;
    const bool result = engine->get_info(cursor, &info) == 0 && engine->is_signal_frame(cursor) > 0;
    if (answer)
        *answer = result;
    return result;
}

/* Moves the cursor to the caller of the stack's last frame, or else sets the stack's end. */
static bool step(struct libunwind *engine, unw_cursor_t *cursor, struct stack *stack, struct frame *caller)
{
    struct frame *callee = &stack->frames.items[stack->frames.count - 1];
    callee->is_signal_trampoline = is_in_trampoline(engine, cursor, frame_lookup_addr(callee));
    engine->lacks_rule = engine->lacks_memory = false;
    const int result = engine->step(cursor);
    unw_word_t pc = 0, sp = 0;
    const bool has_caller = result > 0 && engine->get_register(cursor, UNW_REG_IP, &pc) == 0 &&
                            engine->get_register(cursor, UNW_REG_SP, &sp) == 0;
    *caller = (struct frame){
        .pc = pc, .sp = sp, .method = FRAME_LIBUNWIND, .pc_is_return_addr = !callee->is_signal_trampoline};
    if (engine->lacks_rule || (result < 0 && !engine->lacks_memory))
        stack->end = STACK_END_NO_RULE;
    else if (result == 0 && !engine->lacks_memory)
        stack->end = STACK_END_COMPLETE;
    else if (!has_caller)
        stack->end = STACK_END_UNREADABLE;
    else if (caller->pc_is_return_addr && !module_is_code(engine->modules, frame_lookup_addr(caller)))
        stack->end = STACK_END_BAD_RETURN_ADDRESS;
    else if (caller->pc_is_return_addr &&
             (sp < callee->sp || (sp == callee->sp && callee->pc_is_return_addr)))
        stack->end = STACK_END_NO_PROGRESS;
    else
        return true;
    return false;
}

struct snapstack_error *libunwind_walk(struct libunwind *engine, size_t index, uint64_t max_frames,
                                       struct stack *stack)
{
    engine->select_thread(engine->core, (int)index);
    unw_cursor_t cursor;
    unw_word_t pc, sp;
    stack->end = STACK_END_NOT_TAKEN;
    if (engine->start(&cursor, engine->space, engine) != 0 ||
        engine->get_register(&cursor, UNW_REG_IP, &pc) != 0 ||
        engine->get_register(&cursor, UNW_REG_SP, &sp) != 0)
        return NULL;
    struct frame frame = {.pc = pc, .sp = sp, .method = FRAME_LIBUNWIND};
    stack->end = STACK_END_FRAME_LIMIT;
    do {
        if (!VECTOR_PUSH(&stack->frames, frame))
            return error_no_memory();
    } while (step(engine, &cursor, stack, &frame) && stack->frames.count < max_frames);
    return NULL;
}
