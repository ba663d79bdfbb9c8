#include "unwind/site.h"

#include "unwind/cfi.h"
#include "unwind/go.h"

#define MOST_SERIALS 100000
#define FEWEST_ADDRESS_BITS 39

static uint64_t address_mask(const struct snapshot *snapshot)
{
    if (!snapshot->arch->signs_return_addresses || snapshot->mappings.count == 0)
        return UINT64_MAX;
    if (snapshot->pointer_auth_mask)
        return ~snapshot->pointer_auth_mask;
    /* The signature lies above the bits of an address, and the last mapping shows how many those are. */
    const uint64_t highest = snapshot->mappings.items[snapshot->mappings.count - 1].end - 1;
    return UINT64_MAX >> __builtin_clzll(highest | UINT64_C(1) << (FEWEST_ADDRESS_BITS - 1));
}

void site_forget_all(struct unwinder *unwinder)
{
    table_free(&unwinder->sites);
    table_free(&unwinder->approaches);
    memset(unwinder->recent_sites, 0, sizeof unwinder->recent_sites);
    unwinder->serial_count = 0;
}

void site_begin_walk(struct unwinder *unwinder)
{
    const uint64_t rule_generation = cfi_trim(unwinder->rules);
    if (unwinder->layout_version != unwinder->snapshot->layout_version ||
        unwinder->rule_generation != rule_generation ||
        unwinder->serial_count + table_count(&unwinder->approaches) > MOST_SERIALS)
        site_forget_all(unwinder);
    unwinder->layout_version = unwinder->snapshot->layout_version;
    unwinder->rule_generation = rule_generation;
    unwinder->address_mask = address_mask(unwinder->snapshot);
    unwinder->walk_count++;
    code_begin_walk(&unwinder->code);
}

const struct rule *site_keep_rule(struct unwinder *unwinder, const struct rule *rule)
{
    const struct rule *copy = rule_copy(rule, &unwinder->sites.arena);
    unwinder->is_out_of_memory |= !copy;
    return copy;
}

static bool find_signal_rule(struct unwinder *unwinder, struct site *site)
{
    const struct arch *arch = unwinder->arch;
    const struct signal_layout *layout = arch_signal_layout(arch, code_at(&unwinder->code, site->pc));
    int popped_bytes = 0;
    /* A thread can also be caught at the trampoline's system call. */
    for (size_t i = 0; !layout && !site->is_return_addr && i < arch->signal_layout_count; i++) {
        const struct signal_layout *candidate = &arch->signal_layouts[i];
        const uint64_t start = site->pc - candidate->last_instruction_offset;
        if (arch_signal_layout(arch, code_at(&unwinder->code, start)) == candidate) {
            layout = candidate;
            popped_bytes = layout->popped_bytes;
        }
    }
    if (!layout)
        return false;
    struct rule_draft draft;
    rule_for_signal(arch, layout, popped_bytes, &draft);
    site->rule = site_keep_rule(unwinder, &draft.rule);
    site->method = FRAME_SIGNAL;
    return true;
}

static uint8_t sigreturn_before(struct unwinder *unwinder, uint64_t pc)
{
    const struct arch *arch = unwinder->arch;
    for (size_t i = 0; i < arch->signal_layout_count; i++) {
        const struct signal_layout *layout = &arch->signal_layouts[i];
        if (arch_signal_layout(arch, code_at(&unwinder->code, pc - layout->code_bytes)) == layout)
            return layout->code_bytes - layout->last_instruction_offset;
    }
    return 0;
}

static void find_table_rule(struct unwinder *unwinder, struct site *site)
{
    /* Go's own table comes first: its .debug_frame says no more, and must be inflated. */
    if (go_find_rule(unwinder, site) || unwinder->options.ignore_cfi)
        return;
    site->rule = cfi_rule(unwinder->rules, unwinder->arch, site->module, site_lookup_addr(site));
    site->method = site->rule && site->rule->is_signal_frame ? FRAME_SIGNAL : FRAME_CFI;
}

static void copy_code(struct unwinder *unwinder, uint64_t pc, uint8_t code[2 * ARCH_CODE_BYTES])
{
    memset(code, 0, 2 * ARCH_CODE_BYTES);
    for (int half = 0; half < 2; half++) {
        const struct cursor bytes = code_at(&unwinder->code, pc + (half - 1) * ARCH_CODE_BYTES);
        memcpy(code + half * ARCH_CODE_BYTES, cursor_here(&bytes), MIN(cursor_left(&bytes), ARCH_CODE_BYTES));
    }
}

static void examine(struct unwinder *unwinder, struct site *site, uint64_t pc, bool is_return_addr)
{
    struct code *code = &unwinder->code;
    *site = (struct site){.pc = pc,
                          .valid_through_walk = UINT64_MAX,
                          .is_return_addr = is_return_addr,
                          .serial = ++unwinder->serial_count};
    const uint64_t addr = site_lookup_addr(site);
    /* A signal trampoline can be the first thing on its page, with no code before it. */
    site->is_code = module_is_code(code->modules, addr) ||
                    (module_is_code(code->modules, pc) && find_signal_rule(unwinder, site));
    if (!site->is_code)
        return;
    site->module = module_find(code->modules, addr);
    if (site->module)
        module_expect_symbol(site->module, addr);
    site->is_readable = code_at(code, addr).size > 0;
    if (is_return_addr)
        site->call = code_call_before(code, pc);
    else
        site->sigreturn_bytes = sigreturn_before(unwinder, pc);
    if (!find_signal_rule(unwinder, site) && site->module)
        find_table_rule(unwinder, site);
    if (!site->module && unwinder->snapshot->origin == SNAPSHOT_LIVE) {
        copy_code(unwinder, pc, site->code);
        site->valid_through_walk = unwinder->walk_count;
    }
}

static bool is_current(struct unwinder *unwinder, struct site *site)
{
    if (site->valid_through_walk >= unwinder->walk_count)
        return true;
    uint8_t code[sizeof site->code];
    copy_code(unwinder, site->pc, code);
    site->valid_through_walk = unwinder->walk_count;
    return memcmp(code, site->code, sizeof code) == 0;
}

struct site *site_load(struct unwinder *unwinder, uint64_t pc, bool is_return_addr)
{
    const uint64_t key[] = {pc, is_return_addr};
    bool is_new;
    struct site *site = table_intern(&unwinder->sites, key, sizeof key, sizeof *site, &is_new);
    if (!site) {
        unwinder->is_out_of_memory = true;
        return NULL;
    }
    if (is_new || !is_current(unwinder, site))
        examine(unwinder, site, pc, is_return_addr);
    return *site_recent_slot(unwinder, pc) = site;
}
