#include "unwind/record.h"

#include "unwind/insight.h"

/* An interpreter's locals, at most. */
#define MOST_EXTENSION_BYTES (512 * KIB)
#define MOST_ALIGNMENT_BYTES (4 * KIB)
#define MOST_PUSHED_REGISTERS 6

/* Where the frame record is at the bottom of a frame, it tells nothing of the caller's stack pointer. The
 * caller's own rule does: it says how far below the CFA the record lies. */
static void settle_sp_by_rule(struct walk *walk, const struct rule *rule, struct position *caller)
{
    const struct arch *arch = walk->arch;
    for (size_t i = 0; rule->cfa.base == arch->sp && i < rule->saved_count; i++) {
        const struct place *place = &rule->saved[i];
        if (place->reg != arch->fp || place->kind != PLACE_MEMORY ||
            (place->base != BASE_CFA && place->base != arch->sp))
            continue;
        const int64_t height = (int64_t)place->offset + (place->base == BASE_CFA ? rule->cfa.offset : 0);
        const uint64_t sp = caller->registers.values[arch->fp] - (uint64_t)height;
        if (sp >= position_sp(walk, caller))
            registers_set(&caller->registers, arch->sp, sp);
    }
}

void record_undo_realignment(struct walk *walk, const struct position *frame, struct position *caller)
{
    if (!frame->site->module || walk->arch->link_register != NO_REGISTER)
        return;
    const uint64_t word = walk->arch->word_bytes, aligned_sp = position_sp(walk, caller);
    const uint64_t alignment = MIN(aligned_sp & -aligned_sp, MOST_ALIGNMENT_BYTES);
    uint64_t addr = aligned_sp - 3 * word, sp, original;
    for (int i = 0;
         i < MOST_PUSHED_REGISTERS && addr >= position_sp(walk, frame) && step_read(walk, addr, &sp);
         i++, addr -= word)
        if (sp - word - aligned_sp < alignment && step_read(walk, sp - word, &original) &&
            original == caller->site->pc) {
            registers_set(&caller->registers, walk->arch->sp, sp);
            return;
        }
}

void record_settle_sp(struct walk *walk, const struct position *frame, struct position *caller)
{
    record_undo_realignment(walk, frame, caller);
    if (walk->arch->link_register == NO_REGISTER || !registers_has(&caller->registers, walk->arch->fp))
        return;
    if (caller->site->rule) {
        settle_sp_by_rule(walk, caller->site->rule, caller);
        return;
    }
    const struct guesses *guesses = insight_guesses(walk->unwinder, caller->site, GUESS_FROM_EXITS);
    if (guesses->count)
        settle_sp_by_rule(walk, guesses->items[0].rule, caller);
}

void record_undo_extension(struct walk *walk, uint64_t fp, struct position *caller)
{
    uint64_t sp;
    if (step_read(walk, fp - walk->arch->word_bytes, &sp) && sp % walk->arch->word_bytes == 0 &&
        sp - position_sp(walk, caller) <= MOST_EXTENSION_BYTES && step_is_above(walk, caller, sp))
        registers_set(&caller->registers, walk->arch->sp, sp);
}
