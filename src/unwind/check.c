#include "unwind/check.h"

#include "unwind/advance.h"

enum reach check_link(struct walk *walk, const struct position *frame, const struct position *caller)
{
    struct site *site = caller->site;
    if (!site->is_return_addr || site->method == FRAME_SIGNAL)
        return REACH_MAYBE;
    /* A runtime patches its calls while they are under way, and its interpreter pushes return addresses. */
    if (!site->module)
        return REACH_MAYBE;
    if (site->call.kind == CALL_DIRECT)
        return insight_reach(walk->unwinder, frame->site, site->call.target);
    if (site->call.kind == CALL_NONE && !advance_is_outermost(walk, caller))
        return REACH_NEVER;
    return REACH_MAYBE;
}

static enum verdict verdict_on_end(enum stack_end end)
{
    switch (end) {
    case STACK_END_COMPLETE:
        return VERDICT_SOUND;
    case STACK_END_BAD_RETURN_ADDRESS:
    case STACK_END_NO_PROGRESS:
    case STACK_END_UNREADABLE:
        return VERDICT_FALSE;
    default:
        return VERDICT_OPEN;
    }
}

static enum verdict walk_on(struct walk *walk, const struct position *start, int frame_count)
{
    struct position frame = *start, caller;
    for (int i = 0; i < frame_count; i++) {
        if (walk->unwinder->code.effort_left-- <= 0)
            return VERDICT_OPEN;
        if (!advance(walk, &frame, &caller))
            return verdict_on_end(walk->end);
        if (frame.site->method != FRAME_GO && check_link(walk, &frame, &caller) == REACH_NEVER)
            return VERDICT_FALSE;
        frame = caller;
    }
    return VERDICT_SOUND;
}

enum verdict check_chain(struct walk *walk, const struct position *frame, const struct position *caller,
                         int frame_count)
{
    if (check_link(walk, frame, caller) == REACH_NEVER)
        return VERDICT_FALSE;
    if (walk->is_trial)
        return VERDICT_SOUND;
    walk->is_trial = true;
    const enum verdict verdict = walk_on(walk, caller, frame_count);
    walk->is_trial = false;
    return walk->was_retaken ? VERDICT_FALSE : verdict;
}
