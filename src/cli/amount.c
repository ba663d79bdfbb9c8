/* Numbers on the command line. */
#include <ctype.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "cli/cli.h"

struct unit {
    const char *name; /* NULL ends a list */
    double factor;
};

bool amount_parse_number(const char *text, int base, uint64_t *ret)
{
    char *end;
    errno = 0;
    *ret = strtoull(text, &end, base);
    return isxdigit((unsigned char)*text) && end != text && !*end && errno == 0;
}

static bool parse_scaled(const char *text, const struct unit *units, double *ret)
{
    char *end;
    const double number = strtod(text, &end);
    for (const struct unit *unit = units; unit->name; unit++) {
        *ret = number * unit->factor;
        if (strcasecmp(end, unit->name) == 0)
            return *ret > 0 && *ret < 0x1p63;
    }
    return false;
}

static bool parse_whole(const char *text, const struct unit *units, uint64_t *ret)
{
    double amount;
    if (!parse_scaled(text, units, &amount))
        return false;
    *ret = amount < 1 ? 1 : (uint64_t)amount;
    return true;
}

bool amount_parse_bytes(const char *text, uint64_t *ret)
{
    static const struct unit units[] = {
        {"", 1},        {"B", 1},        {"K", 0x1p10}, {"KB", 0x1p10}, {"KiB", 0x1p10}, {"M", 0x1p20},
        {"MB", 0x1p20}, {"MiB", 0x1p20}, {"G", 0x1p30}, {"GB", 0x1p30}, {"GiB", 0x1p30}, {NULL, 0},
    };
    return parse_whole(text, units, ret);
}

bool amount_parse_ms(const char *text, uint64_t *ret)
{
    static const struct unit units[] = {
        {"", 1e3}, {"us", 1e-3}, {"ms", 1}, {"s", 1e3}, {"m", 60e3}, {"min", 60e3}, {"h", 3600e3}, {NULL, 0},
    };
    return parse_whole(text, units, ret);
}

bool amount_parse_hz(const char *text, double *ret)
{
    static const struct unit units[] = {{"", 1}, {"Hz", 1}, {"k", 1e3}, {"kHz", 1e3}, {NULL, 0}};
    return parse_scaled(text, units, ret) && *ret >= SNAPSTACK_MIN_RATE_HZ && *ret <= SNAPSTACK_MAX_RATE_HZ;
}
