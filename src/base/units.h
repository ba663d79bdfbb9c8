/* Amounts as people read them. The text is returned by value: printf("%s", units_bytes(size).text). */
#pragma once

#include <stdint.h>

struct units {
    char text[32];
};

struct units units_bytes(uint64_t bytes);   /* "512 B", "1.5 MiB", "266 MiB" */
struct units units_duration(uint64_t ns);   /* "18 us", "2.5 s", "3.2 h" */
struct units units_count(uint64_t count);   /* "1,000" */
struct units units_time(uint64_t epoch_ns); /* "2027-01-31T12:00:00Z" */

/* "s" unless count is 1. */
const char *units_plural(uint64_t count);
