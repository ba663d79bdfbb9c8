/* What the unit tests share: cmocka, and seeded random numbers for property tests. */
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

#include "base/cursor.h"

#define TEST(name) static void name(__attribute__((unused)) void **state)

/* The same seed gives the same numbers everywhere. */
struct dice {
    unsigned short state[3];
};

static inline uint64_t dice_roll(struct dice *dice)
{
    const uint64_t high = (uint32_t)jrand48(dice->state);
    return high << 32 | (uint32_t)jrand48(dice->state);
}

static inline uint64_t dice_below(struct dice *dice, uint64_t limit)
{
    return dice_roll(dice) % limit;
}

/* Overwrites a few of the bytes. */
static inline void dice_damage(struct dice *dice, void *bytes, size_t size)
{
    for (uint64_t left = 1 + dice_below(dice, 4); left > 0; left--)
        ((uint8_t *)bytes)[dice_below(dice, size)] = (uint8_t)dice_roll(dice);
}

static inline struct cursor text_cursor(const char *text)
{
    return cursor_over(text, strlen(text));
}
