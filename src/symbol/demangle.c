#include "symbol/demangle.h"

#include <libiberty/demangle.h>
#include <setjmp.h>
#include <string.h>

#include "base/bytes.h"
#include "base/number.h"

/* Back references let a short name stand for gigabytes. */
#define MOST_DEMANGLED_BYTES (64 * KIB)

struct output {
    byte_vector text;
    char *spoiled;
    size_t discarded_bytes;
    jmp_buf give_up;
};

/* libiberty has no way to be stopped but a jump. In this mode it keeps its state on the stack. */
static void append(const char *text, size_t length, void *context)
{
    struct output *output = context;
    if (output->text.count + length > MOST_DEMANGLED_BYTES || !bytes_append(&output->text, text, length))
        longjmp(output->give_up, 1);
}

static void discard(__attribute__((unused)) const char *text, size_t length, void *context)
{
    struct output *output = context;
    output->discarded_bytes += length;
    if (output->discarded_bytes > MOST_DEMANGLED_BYTES)
        longjmp(output->give_up, 1);
}

/* libiberty counts silently through the lifetimes that a Rust name binds ("FG" or "DG" and a number), however
 * many they are. Those letters are also common in words and hashes, where spoiling them does no harm: so a
 * name is safe if it is still valid with each such place spoiled. */
static bool binds_few_lifetimes(const char *name, struct output *output)
{
    static const char digits[] = "0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ";
    for (const char *place = strchr(name, 'G'); place; place = strchr(place + 1, 'G')) {
        if ((place[-1] != 'F' && place[-1] != 'D') || !place[1] || !place[2] || !strchr(digits, place[1]) ||
            !strchr(digits, place[2]))
            continue;
        if (!output->spoiled && !(output->spoiled = strdup(name)))
            return false;
        output->spoiled[place - name] = 'H';
    }
    return !output->spoiled || rust_demangle_callback(output->spoiled, DMGL_NO_OPTS, discard, output);
}

static bool run_demanglers(const char *name, struct output *output)
{
    if (setjmp(output->give_up))
        return false;
    if (name[1] == 'R' && !binds_few_lifetimes(name, output))
        return false;
    /* Rust's older names are also valid C++ ones, with a hash at the end. */
    if (rust_demangle_callback(name, DMGL_NO_OPTS, append, output))
        return true;
    output->text.count = 0;
    return cplus_demangle_v3_callback(name, DMGL_PARAMS | DMGL_ANSI | DMGL_RET_DROP, append, output);
}

/* The length of the name without endings such as ".constprop.0.isra.0". */
static size_t length_without_endings(const char *name)
{
    static const char *const endings[] = {
        "cold",       "part", "isra",   "constprop",   "lto_priv",
        "localalias", "llvm", "__uniq", "specialized", "abi0",
    };
    for (const char *dot = strchr(name, '.'); dot; dot = strchr(dot + 1, '.')) {
        const size_t length = strcspn(dot + 1, ".");
        for (size_t i = 0; dot != name && i < ARRAY_COUNT(endings); i++)
            if (strlen(endings[i]) == length && memcmp(dot + 1, endings[i], length) == 0)
                return (size_t)(dot - name);
    }
    return strlen(name);
}

const char *demangle_name(struct arena *arena, const char *name)
{
    const size_t length = length_without_endings(name);
    const char *bare = name[length] ? arena_strndup(arena, name, length) : name;
    if (!bare)
        return name;
    if (bare[0] != '_' || (bare[1] != 'Z' && bare[1] != 'R'))
        return bare;
    struct output output = {0};
    const char *demangled = run_demanglers(bare, &output) && output.text.count
                                ? arena_strndup(arena, (const char *)output.text.items, output.text.count)
                                : NULL;
    vector_free(&output.text);
    free(output.spoiled);
    return demangled ? demangled : bare;
}
