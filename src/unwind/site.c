#include "unwind/site.h"

#include "unwind/cfi.h"

#define MOST_SITES 100000
#define FEWEST_ADDRESS_BITS 39

static uint64_t address_mask(const struct snapshot *snapshot)
{
    if (!snapshot->arch->signs_return_addresses)
        return snapshot->arch->word_bytes == 4 ? UINT32_MAX : UINT64_MAX;
    if (snapshot->pointer_auth_mask)
        return ~snapshot->pointer_auth_mask;
    /* The code lies above the bits of an address, and the main stack shows how many those are. */
    const uint64_t highest =
        snapshot->mappings.count ? snapshot->mappings.items[snapshot->mappings.count - 1].end - 1 : 0;
    return UINT64_MAX >> __builtin_clzll(highest | UINT64_C(1) << (FEWEST_ADDRESS_BITS - 1));
}

void site_begin_walk(struct unwinder *unwinder)
{
    const uint64_t rule_generation = cfi_trim(unwinder->rules);
    unwinder->address_mask = address_mask(unwinder->snapshot);
    if (unwinder->layout_version == unwinder->snapshot->layout_version &&
        unwinder->rule_generation == rule_generation && table_count(&unwinder->sites) < MOST_SITES)
        return;
    table_free(&unwinder->sites);
    memset(unwinder->recent_sites, 0, sizeof unwinder->recent_sites);
    unwinder->layout_version = unwinder->snapshot->layout_version;
    unwinder->rule_generation = rule_generation;
}

static void examine(struct unwinder *unwinder, struct site *site)
{
    const struct arch *arch = unwinder->arch;
    const uint64_t addr = site->pc - site->is_return_addr;
    uint8_t code[SITE_CODE_BYTES];
    site->is_code = module_is_code(unwinder->modules, addr);
    if (!site->is_code)
        return;
    site->module = module_find(unwinder->modules, addr);
    const struct signal_layout *layout = arch_signal_layout(
        arch, cursor_over(code, module_read(unwinder->modules, site->pc, code, sizeof code)));
    if (layout) {
        struct rule_draft draft;
        rule_for_signal(arch, layout, 0, &draft);
        site->rule = rule_copy(&draft.rule, &unwinder->sites.arena);
    } else if (site->module) {
        site->rule = cfi_rule(unwinder->rules, arch, site->module, addr);
    }
    site->method = site->rule && site->rule->is_signal_frame ? FRAME_SIGNAL : FRAME_CFI;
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
    if (is_new) {
        *site = (struct site){.pc = pc, .is_return_addr = is_return_addr};
        examine(unwinder, site);
    }
    return *site_recent_slot(unwinder, pc) = site;
}
