#include "source/core/startup.h"

#include <elf.h>
#include <limits.h>

#define MOST_POINTERS 65536
#define MOST_COMMAND_BYTES (128 * KIB)

/* The stack holds the count of arguments, their addresses and a zero, those of the environment and a zero,
 * and the auxiliary vector, which ends just below AT_RANDOM's bytes. */
struct startup {
    uint64_t arguments_addr;
    uint64_t argument_count;
};

static uint64_t word_at(struct snapshot *snapshot, uint64_t addr)
{
    uint64_t word = 0;
    snapshot_read_number(snapshot, addr, snapshot->arch->word_bytes, &word);
    return word;
}

/* A program may move its strings to the heap, to make room for a title. Those are not what it started with,
 * and in a streamed core they have gone by. */
static uint64_t string_addr_at(struct snapshot *snapshot, uint64_t pointer_addr)
{
    const uint64_t addr = word_at(snapshot, pointer_addr);
    return addr > pointer_addr ? addr : 0;
}

static bool find_startup(struct snapshot *snapshot, struct startup *ret)
{
    const size_t word_bytes = snapshot->arch->word_bytes;
    const uint64_t random_addr = snapshot_auxv(snapshot, AT_RANDOM);
    uint64_t addr = align_down(random_addr, word_bytes);
    size_t zeros = 0, count = 0;
    while (count++ < 256 &&
           (word_at(snapshot, addr) != AT_RANDOM || word_at(snapshot, addr + word_bytes) != random_addr))
        addr -= word_bytes;
    /* Going down, the count is the first small number that equals the run of addresses above it. */
    for (count = 0; zeros < 256 && random_addr - addr < MOST_POINTERS * word_bytes;) {
        const uint64_t word = word_at(snapshot, addr -= word_bytes);
        if (count && word == count && word_at(snapshot, addr + (count + 1) * word_bytes) == 0) {
            *ret = (struct startup){.arguments_addr = addr + word_bytes, .argument_count = count};
            return true;
        }
        count = word > MOST_POINTERS ? count + 1 : 0;
        zeros += !word;
    }
    return false;
}

const char *startup_command(struct snapshot *snapshot)
{
    struct startup startup;
    CLEANUP(freep) char *text = find_startup(snapshot, &startup) ? malloc(MOST_COMMAND_BYTES) : NULL;
    size_t length = 0;
    for (uint64_t i = 0; text && i < startup.argument_count; i++) {
        const uint64_t addr =
            string_addr_at(snapshot, startup.arguments_addr + i * snapshot->arch->word_bytes);
        const char *argument = snapshot_read_string(snapshot, addr, MOST_COMMAND_BYTES - length);
        if (!argument)
            return NULL;
        length = (size_t)(stpcpy(text + length, argument) - text);
        text[length++] = ' ';
    }
    /* A program may have moved its arguments or written over them. */
    if (!length || length <= strlen(snapshot->command) ||
        memcmp(text, snapshot->command, strlen(snapshot->command)))
        return NULL;
    return arena_strndup(&snapshot->arena, text, length - 1);
}

const char *startup_folder(struct snapshot *snapshot)
{
    static const char prefix[] = "PWD=/";
    const size_t word_bytes = snapshot->arch->word_bytes;
    struct startup startup;
    if (!find_startup(snapshot, &startup))
        return NULL;
    uint64_t addr = startup.arguments_addr + (startup.argument_count + 1) * word_bytes;
    for (uint64_t entry; (entry = string_addr_at(snapshot, addr)) &&
                         addr - startup.arguments_addr < MOST_POINTERS * word_bytes;
         addr += word_bytes) {
        char start[sizeof prefix - 1];
        if (snapshot_read(snapshot, entry, start, sizeof start) == sizeof start &&
            !memcmp(start, prefix, sizeof start))
            return snapshot_read_string(snapshot, entry + sizeof start - 1, PATH_MAX);
    }
    return NULL;
}

const char *startup_program(struct snapshot *snapshot)
{
    const char *path = snapshot_read_string(snapshot, snapshot_auxv(snapshot, AT_EXECFN), PATH_MAX);
    /* For a script the kernel puts the interpreter, and perhaps one option, before the script's path. */
    const char *command = snapshot->command;
    const size_t length = strcspn(command, " ");
    const bool is_script = path && command[0] == '/' && strstr(command + length, path) &&
                           (strncmp(command, path, length) != 0 || path[length]);
    return is_script ? arena_strndup(&snapshot->arena, command, length) : path;
}
