/* What the code around a site shows. Each answer is worked out when first asked for, and kept. */
#pragma once

#include "unwind/explore.h"
#include "unwind/site.h"

struct guess {
    const struct rule *rule;
    enum trust trust;
};

struct guesses {
    bool is_ready;
    size_t count;
    struct guess items[EXPLORE_MAX_EXITS];
};

/* Where rules are sought, from the cheapest on. */
enum guess_source { GUESS_FROM_EXITS, GUESS_FROM_ENTRY, GUESS_SOURCE_COUNT };

const struct guesses *insight_guesses(struct unwinder *unwinder, struct site *site, enum guess_source source);

/* What a call to some address implies for a site. */
struct arrival {
    enum reach reach;
    /* The site's rule, or NULL. Its CFA is unknown if the frame has no fixed size. Where the reach is not
     * sure, this is the rule in a switch that may lead to the site. */
    const struct rule *rule;
};

enum reach insight_reach(struct unwinder *unwinder, struct site *site, uint64_t target);
struct arrival insight_arrival(struct unwinder *unwinder, struct site *site, uint64_t target);

/* How far the CFA lies above the stack pointer, at a site whose CFI counts from another register. False
 * if that varies. */
bool insight_frame_bytes(struct unwinder *unwinder, struct site *site, uint64_t *ret);

/* Whether the site's CFI counts from the stack pointer, and yet ignores a change of it just ahead. */
bool insight_is_cfi_loose(struct unwinder *unwinder, const struct site *site);

enum role {
    ROLE_ORDINARY,
    ROLE_PROCESS_START,
    ROLE_AFTER_CLONE, /* the start of a thread, or its creator on the way back */
    ROLE_FIBER_END,   /* no call leads here: it was planted for a fiber's function to return to */
};

enum role insight_role(struct unwinder *unwinder, struct site *site);
