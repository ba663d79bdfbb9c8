/* The bit fields of an aarch64 instruction. */
#pragma once

#include <stdint.h>

static inline uint32_t field(uint32_t word, int low, int bits)
{
    return word >> low & ((1U << bits) - 1);
}

static inline int64_t signed_field(uint32_t word, int low, int bits)
{
    const int64_t sign = INT64_C(1) << (bits - 1);
    return ((int64_t)field(word, low, bits) ^ sign) - sign;
}
