#include "base/units.h"

#include <stdio.h>

#include "base/clock.h"

struct step {
    const char *name;
    double to_next; /* 0 for the last */
};

static struct units scale(double amount, const struct step *steps)
{
    const struct step *step = steps;
    for (; step->to_next > 0 && amount >= step->to_next - 0.5; step++)
        amount /= step->to_next;
    struct units result;
    snprintf(result.text, sizeof result.text, "%.*f %s", step != steps && amount < 9.95, amount, step->name);
    return result;
}

struct units units_bytes(uint64_t bytes)
{
    static const struct step steps[] = {{"B", 1024},   {"KiB", 1024}, {"MiB", 1024},
                                        {"GiB", 1024}, {"TiB", 1024}, {"PiB", 0}};
    return scale((double)bytes, steps);
}

struct units units_duration(uint64_t ns)
{
    static const struct step steps[] = {{"ns", 1000}, {"us", 1000}, {"ms", 1000},
                                        {"s", 60},    {"min", 60},  {"h", 0}};
    return scale((double)ns, steps);
}

struct units units_count(uint64_t count)
{
    char digits[24];
    const int length = snprintf(digits, sizeof digits, "%ju", (uintmax_t)count);
    struct units result = {0};
    char *out = result.text;
    for (int i = 0; i < length; i++) {
        if (i > 0 && (length - i) % 3 == 0)
            *out++ = ',';
        *out++ = digits[i];
    }
    return result;
}

struct units units_time(uint64_t epoch_ns)
{
    const time_t seconds = clock_timespec(epoch_ns).tv_sec;
    struct tm parts;
    struct units result = {0};
    if (gmtime_r(&seconds, &parts))
        strftime(result.text, sizeof result.text, "%FT%TZ", &parts);
    return result;
}

const char *units_plural(uint64_t count)
{
    return count == 1 ? "" : "s";
}
