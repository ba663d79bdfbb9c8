/* Every core in tests/cores, cut and damaged, ends in a report or a clear error, within caps on time and
 * memory. Run from the top folder. */
#include <fcntl.h>
#include <glob.h>
#include <sys/mman.h>
#include <sys/resource.h>

#include "base/file.h"
#include "base/number.h"
#include "snapstack.h"
#include "source/core/decoder.h"
#include "unit.h"

#define CASES_PER_KIND 100
#define MOST_SECONDS_PER_CASE 20
#define MOST_MEMORY_BYTES GIB
#define MOST_CORE_BYTES MIB

struct sample {
    char program[64];
    uint8_t bytes[MOST_CORE_BYTES];
    size_t size;
};

/* Whether it gave a report that claims to be whole. */
static bool examine(const struct sample *sample, const uint8_t *bytes, size_t size)
{
    CLEANUP(closep) const int fd = memfd_create("core", MFD_CLOEXEC);
    assert_true(file_write_all(fd, bytes, size));
    char path[64];
    snprintf(path, sizeof path, "/proc/self/fd/%d", fd);
    const struct snapstack_options options = {
        .size = sizeof options,
        .executable = sample->program,
        .memory = true,
        .for_saving = true,
    };
    struct snapstack *handle;
    assert_null(snapstack_new(&options, &handle));
    alarm(MOST_SECONDS_PER_CASE);
    struct snapstack_error *error = snapstack_add_core(handle, path);
    if (error) {
        assert_non_null(strstr(snapstack_error_message(error), path));
        assert_int_not_equal(snapstack_error_code(error), SNAPSTACK_ERR_SYSTEM);
    } else {
        FILE *out = fopen("/dev/null", "w");
        assert_null(snapstack_write(handle, NULL, out));
        fclose(out);
        assert_null(snapstack_save(handle, "/dev/null"));
    }
    alarm(0);
    const bool is_whole = !error && snapstack_is_complete(handle);
    snapstack_error_free(error);
    snapstack_free(handle);
    return is_whole;
}

static void for_each_sample(bool is_unpacked, void (*check)(const struct sample *sample, struct dice *dice))
{
    glob_t paths;
    assert_int_equal(glob("tests/cores/*.core.*", 0, NULL, &paths), 0);
    CLEANUP(freep) struct sample *sample = malloc(sizeof *sample);
    for (size_t i = 0; i < paths.gl_pathc; i++) {
        const char *name = file_base_name(paths.gl_pathv[i]);
        snprintf(sample->program, sizeof sample->program, "tests/cores/tiny-%.*s", (int)strcspn(name, "."),
                 name);
        CLEANUP(closep) const int fd = open(paths.gl_pathv[i], O_RDONLY | O_CLOEXEC);
        struct decoder *decoder = decoder_new(fd);
        sample->size = is_unpacked ? decoder_read(decoder, sample->bytes, sizeof sample->bytes)
                                   : file_read_at(fd, sample->bytes, sizeof sample->bytes, 0);
        decoder_free(decoder);
        assert_true(examine(sample, sample->bytes, sample->size));
        check(sample, &(struct dice){{1, 2, 3}});
    }
    globfree(&paths);
    struct rusage usage;
    getrusage(RUSAGE_SELF, &usage);
    assert_true(usage.ru_maxrss * KIB < MOST_MEMORY_BYTES);
}

static void cut(const struct sample *sample, struct dice *dice)
{
    /* gcore ends its file with section headers, which hold nothing new. */
    const size_t needed_bytes = sample->size - (sample->size > 64 * KIB ? KIB : 0);
    for (size_t i = 0; i < CASES_PER_KIND; i++)
        assert_false(examine(sample, sample->bytes,
                             dice_below(dice, i % 2 ? needed_bytes : MIN(needed_bytes, 2 * KIB))));
}

/* Most of a core is zeros that nothing reads, so aim at the rest. */
static void damage(const struct sample *sample, struct dice *dice)
{
    CLEANUP(freep) uint8_t *bytes = malloc(sample->size);
    for (size_t i = 0; i < CASES_PER_KIND; i++) {
        memcpy(bytes, sample->bytes, sample->size);
        for (size_t hits = 0; hits <= i % 8;) {
            const size_t place = dice_below(dice, (i % 2 ? sample->size : MIN(sample->size, 2 * KIB)) - 8);
            if (!bytes[place])
                continue;
            dice_damage(dice, bytes + place, 8);
            hits++;
        }
        examine(sample, bytes, sample->size);
    }
}

TEST(a_cut_core_is_never_called_whole)
{
    for_each_sample(true, cut);
}

TEST(a_cut_compressed_core_is_never_called_whole)
{
    for_each_sample(false, cut);
}

TEST(a_damaged_core_gives_a_report_or_an_error)
{
    for_each_sample(true, damage);
}

TEST(a_damaged_compressed_core_gives_a_report_or_an_error)
{
    for_each_sample(false, damage);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_cut_core_is_never_called_whole),
        cmocka_unit_test(a_cut_compressed_core_is_never_called_whole),
        cmocka_unit_test(a_damaged_core_gives_a_report_or_an_error),
        cmocka_unit_test(a_damaged_compressed_core_gives_a_report_or_an_error),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
