/* Finds the C++ exception that ended a thread, by the Itanium ABI's layout. The runtime's own pointer to it
 * is in thread-local storage, which is hard to reach; but the frames that gave up have saved one too. */
#include <libiberty/demangle.h>

#include "analysis/crash_cause.h"
#include "symbol/symbol.h"

#define MOST_WORDS_SEARCHED 2048
#define MOST_BASE_CLASSES 8
#define LONGEST_TEXT_BYTES 4096
/* struct _Unwind_Exception, which the thrown object follows. */
#define UNWIND_HEADER_BYTES 32
#define CLASS_OF_GCC UINT64_C(0x474e5543432b2b00)   /* "GNUCC++" */
#define CLASS_OF_CLANG UINT64_C(0x434c4e47432b2b00) /* "CLNGC++" */

static uint64_t read_word(const struct crash_site *site, uint64_t addr)
{
    uint8_t bytes[sizeof(uint64_t)];
    const size_t size = site->snapshot->arch->word_bytes;
    struct cursor word = cursor_over(bytes, symbol_read(site->symbols, addr, bytes, size));
    return cursor_word(&word, size);
}

/* A type's name is a constant, which only the module's file has. */
static const char *read_type_name(const struct crash_site *site, uint64_t type_info)
{
    char name[512];
    const uint64_t addr = read_word(site, type_info + site->snapshot->arch->word_bytes);
    const size_t size = symbol_read(site->symbols, addr, name, sizeof name);
    if (!memchr(name, '\0', size))
        return NULL;
    /* gcc marks the types of an unnamed namespace with a star. */
    return arena_strdup(&site->snapshot->arena, name + (name[0] == '*'));
}

/* These two classes keep a pointer to their text right after the one to their virtual functions. */
static bool has_text(const struct crash_site *site, uint64_t type_info)
{
    for (int depth = 0; depth < MOST_BASE_CLASSES; depth++) {
        const char *name = read_type_name(site, type_info);
        if (name && (strcmp(name, "St13runtime_error") == 0 || strcmp(name, "St11logic_error") == 0))
            return true;
        /* Only this kind of type_info goes on with a pointer to its one base class. */
        const uint64_t word_bytes = site->snapshot->arch->word_bytes;
        const char *kind = read_type_name(site, read_word(site, read_word(site, type_info) - word_bytes));
        if (!kind || strcmp(kind, "N10__cxxabiv120__si_class_type_infoE") != 0)
            break;
        type_info = read_word(site, type_info + 2 * word_bytes);
    }
    return false;
}

static bool read_exception(const struct crash_site *site, uint64_t header, const char **type,
                           const char **what)
{
    struct snapshot *snapshot = site->snapshot;
    const size_t word_bytes = snapshot->arch->word_bytes;
    uint64_t class;
    if (header % word_bytes != 0 || !snapshot_find_mapping(snapshot, header) ||
        !snapshot_read_number(snapshot, header, sizeof class, &class) ||
        (class != CLASS_OF_GCC && class != CLASS_OF_CLANG))
        return false;
    /* __cxa_exception begins with the type, and ends with the header. */
    const uint64_t type_info = read_word(site, header - (word_bytes == 8 ? 80 : 48));
    const char *mangled = read_type_name(site, type_info);
    if (!mangled)
        return false;
    CLEANUP(freep) char *demangled = cplus_demangle_v3(mangled, DMGL_TYPES);
    *type = demangled ? arena_strdup(&snapshot->arena, demangled) : mangled;
    if (has_text(site, type_info))
        *what = snapshot_read_string(snapshot, read_word(site, header + UNWIND_HEADER_BYTES + word_bytes),
                                     LONGEST_TEXT_BYTES);
    return true;
}

bool crash_find_exception(const struct crash_site *site, size_t last_index, const char **type,
                          const char **what)
{
    const struct stack *stack = &site->thread->stack;
    const size_t word_bytes = site->snapshot->arch->word_bytes;
    const uint64_t bottom = stack->frames.items[site->frame_index].sp,
                   top = stack->frames.items[last_index].sp;
    /* From the thrower inward, since the unused parts of the inner frames may hold older pointers. */
    for (uint64_t i = 1; i <= MOST_WORDS_SEARCHED && top > bottom && i * word_bytes <= top - bottom; i++)
        if (read_exception(site, read_word(site, top - i * word_bytes), type, what))
            return true;
    return false;
}
