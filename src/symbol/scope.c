/* Ties the addresses of one process to what is mapped there. */
#include "symbol/symbolizer.h"

#define RECENT_BITS 9

/* Threads mostly share their frames, so most are pinned without a search. */
struct recent_pin {
    uint64_t pc;
    uint64_t back;
    const struct location *location;
};

struct symbol_scope {
    struct symbolizer *symbolizer;
    struct snapshot *snapshot;
    struct module_map *modules;
    struct jit_index *jit;
    bool gave_jit_hint;
    uint64_t layout_version;
    struct recent_pin recent[1 << RECENT_BITS];
};

struct symbol_scope *symbol_scope_new(struct symbolizer *symbolizer, struct snapshot *snapshot,
                                      struct module_map *modules, struct jit_index *jit)
{
    struct symbol_scope *scope = calloc(1, sizeof *scope);
    if (!scope)
        return NULL;
    scope->symbolizer = symbolizer;
    scope->snapshot = snapshot;
    scope->modules = modules;
    scope->jit = jit;
    return scope;
}

void symbol_scope_free(struct symbol_scope *scope)
{
    free(scope);
}

static const char *label_of(const struct mapping *mapping)
{
    if (!mapping)
        return "[unmapped]";
    if (strcmp(mapping->name, "[heap]") == 0 || strcmp(mapping->name, "[vsyscall]") == 0)
        return mapping->name;
    /* Runtimes map code twice through a memfd or a deleted file. Other files hold code that is not ELF. */
    if (mapping_has_file(mapping) && !(mapping->flags & MAPPING_DELETED))
        return mapping->name;
    return mapping->flags & MAPPING_EXEC ? "[jit]" : "[anon]";
}

/* Never remembered: a runtime may replace such code, or name it later, with no change of the mappings. */
static const struct location *pin_generated(struct symbol_scope *scope, uint64_t pc, uint64_t back,
                                            bool is_frame)
{
    const struct mapping *mapping = snapshot_find_mapping(scope->snapshot, pc - back);
    struct jit_symbol symbol;
    const bool is_named = mapping && jit_find(scope->jit, pc - back, &symbol);
    const bool is_code = mapping && (mapping->flags & MAPPING_EXEC);
    if (is_frame && is_code && !is_named && !TAKE_AND_SET(scope->gave_jit_hint, true))
        jit_note_missing_names(scope->jit);
    return symbolizer_pin_generated(scope->symbolizer, label_of(mapping), pc, is_named ? &symbol : NULL);
}

static const struct location *pin(struct symbol_scope *scope, uint64_t pc, uint64_t back, bool is_frame)
{
    if (scope->layout_version != scope->snapshot->layout_version) {
        scope->layout_version = scope->snapshot->layout_version;
        memset(scope->recent, 0, sizeof scope->recent);
    }
    struct recent_pin *recent = &scope->recent[pc * UINT64_C(0x9e3779b97f4a7c15) >> (64 - RECENT_BITS)];
    if (recent->location && recent->pc == pc && recent->back == back)
        return recent->location;
    const struct module *module = module_find(scope->modules, pc - back);
    if (!module)
        return pin_generated(scope, pc, back, is_frame);
    const struct location *location =
        symbolizer_pin(scope->symbolizer, module->image, pc - module->span.bias, back);
    *recent = (struct recent_pin){.pc = pc, .back = back, .location = location};
    return location;
}

struct snapstack_error *symbol_pin_stack(struct symbol_scope *scope, struct stack *stack)
{
    VECTOR_FOR_EACH (frame, &stack->frames) {
        /* A handler returns to the first instruction of the trampoline, which no call precedes. */
        const uint64_t back = frame->is_signal_trampoline ? 0 : frame->pc - frame_lookup_addr(frame);
        frame->location = pin(scope, frame->pc, back, true);
        if (!frame->location)
            return error_no_memory();
    }
    return NULL;
}

const struct location *symbol_locate(struct symbol_scope *scope, uint64_t addr)
{
    const struct location *location = pin(scope, addr, 0, false);
    CLEANUP(snapstack_error_freep) struct snapstack_error *error = symbolizer_resolve(scope->symbolizer);
    return error ? NULL : location;
}

const char *symbol_name_at(struct symbol_scope *scope, uint64_t addr, uint64_t *offset)
{
    const struct module *module = module_find(scope->modules, addr);
    struct module_symbol symbol;
    if (!module || !module_symbol_at(module, addr, &symbol))
        return NULL;
    *offset = addr - symbol.start;
    return symbolizer_demangle(scope->symbolizer, symbol.name);
}

bool symbol_address_of(struct symbol_scope *scope, uint64_t near_addr, const char *name, uint64_t *ret)
{
    const struct module *module = module_find(scope->modules, near_addr);
    struct module_symbol symbol;
    if (!module || !module_symbol_named(module, name, &symbol))
        return false;
    *ret = symbol.start;
    return true;
}

size_t symbol_read(struct symbol_scope *scope, uint64_t addr, void *buffer, size_t size)
{
    return module_read(scope->modules, addr, buffer, size);
}
