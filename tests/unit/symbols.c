/* Symbol tables, DWARF and demangling, mostly tried on this very program. */
#include "unit.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "../fuzz/exercise_image.h"
#include "base/file.h"
#include "symbol/demangle.h"

#define SEED_FOLDER "tests/fuzz/inputs/elf_image/"

static void assert_demangles(const char *name, const char *wanted)
{
    CLEANUP(arena_free) struct arena arena = {0};
    assert_string_equal(demangle_name(&arena, name), wanted);
}

TEST(cxx_and_both_kinds_of_rust_names_are_demangled)
{
    assert_demangles("_ZNK4shop4CartIiE5totalEi", "shop::Cart<int>::total(int) const");
    assert_demangles("_Z4sizeIiEmT_", "size<int>(int)");
    assert_demangles("_ZN4shop4cart5total17h0123456789abcdefE", "shop::cart::total");
    assert_demangles("_RNvNtCs1234_4shop4cart5total", "shop::cart::total");
    assert_demangles("_RNvCs1DG234_4shop5EDGES", "shop::EDGES");
}

TEST(copies_of_a_function_have_its_name)
{
    assert_demangles("parse.constprop.0.isra.0", "parse");
    assert_demangles("_Z5parsev.cold", "parse()");
    assert_demangles("runtime.partition", "runtime.partition");
}

TEST(names_that_cannot_be_demangled_stay_as_they_are)
{
    assert_demangles("_Zebra", "_Zebra");
    static const char countless_lifetimes[] = "_RNvMs_NtNtNvMsNt_Csisra_4shoSDGDDDDDDDDDDDSSSSSSCs12_4CtoM";
    assert_demangles(countless_lifetimes, countless_lifetimes);
    static char deep[100000] = "_Z1f";
    memset(deep + 4, 'P', sizeof deep - 6);
    deep[sizeof deep - 2] = 'i';
    assert_demangles(deep, deep);

    /* Each parameter is twice as long as the one before. */
    char doubling[1000] = "_Z1f1AIiiE";
    for (int i = 0; i < 35; i++) {
        const char digit = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ"[i];
        const size_t length = strlen(doubling);
        snprintf(doubling + length, sizeof doubling - length, "S_IS%c_S%c_E", digit, digit);
    }
    assert_demangles(doubling, doubling);
}

static struct elf_file *open_self(void)
{
    return elf_file_open(blob_from_fd(open("/proc/self/exe", O_RDONLY)));
}

TEST(a_sorted_table_answers_as_a_scan_does)
{
    CLEANUP(elf_file_freep) struct elf_file *file = open_self();
    CLEANUP(symtab_free) struct symtab sorted = {0};
    CLEANUP(symtab_free) struct symtab scanned = {0};
    assert_true(symtab_add(&sorted, file, SHT_SYMTAB) && symtab_add(&scanned, file, SHT_SYMTAB));
    const struct section *text = elf_file_section(file, ".text");
    struct dice dice = {{1}};
    size_t found_count = 0;
    for (int i = 0; i < 3000; i++) {
        const uint64_t addr = text->addr - 256 + dice_below(&dice, i % 2 ? 1024 : text->size + 512);
        struct symtab_match left = {.name = ""}, right = {.name = ""};
        scanned.scan_count = 0;
        found_count += symtab_find(&sorted, addr, &left);
        symtab_find(&scanned, addr, &right);
        assert_string_equal(left.name, right.name);
        assert_int_equal(left.size, right.size);
    }
    assert_true(sorted.reach && !scanned.reach && found_count > 1000);
}

TEST(a_table_that_was_read_in_part_answers_as_a_whole_one_does)
{
    CLEANUP(elf_file_freep) struct elf_file *file = open_self();
    CLEANUP(symtab_free) struct symtab whole = {0};
    assert_true(symtab_add(&whole, file, SHT_SYMTAB));
    const struct section *text = elf_file_section(file, ".text"), *data = elf_file_section(file, ".rodata");
    struct dice dice = {{2}};
    size_t partial_count = 0;
    for (int round = 0; round < 200; round++) {
        CLEANUP(symtab_free) struct symtab part = {0};
        const uint64_t addrs[] = {text->addr + dice_below(&dice, text->size),
                                  data->addr + dice_below(&dice, data->size),
                                  text->addr + dice_below(&dice, text->size)};
        symtab_expect(&part, addrs[0]);
        assert_true(symtab_add(&part, file, SHT_SYMTAB));
        for (size_t i = 0; i < ARRAY_COUNT(addrs); i++) {
            struct symtab_match left = {.name = ""}, right = {.name = ""};
            symtab_find(&whole, addrs[i], &left);
            symtab_find(&part, addrs[i], &right);
            assert_string_equal(left.name, right.name);
            assert_int_equal(left.size, right.size);
            partial_count += i == 0 && part.entries.count < whole.entries.count;
        }
    }
    assert_true(partial_count > 100);
}

static byte_vector read_file(const char *path)
{
    byte_vector bytes = {0};
    const struct cursor contents = file_read_all(AT_FDCWD, path, &bytes);
    assert_true(cursor_ok(&contents));
    return bytes;
}

TEST(a_file_that_shrinks_or_is_overwritten_reads_as_empty)
{
    CLEANUP(vector_free) byte_vector self = read_file("/proc/self/exe");
    for (int round = 0; round < 4; round++) {
        CLEANUP(closep) const int fd = memfd_create("copy", 0);
        assert_true(file_write_all(fd, self.items, self.count));
        CLEANUP(elf_file_freep) struct elf_file *file = elf_file_open(blob_from_fd(dup(fd)));
        if (round & 1)
            blob_shed_descriptor(&file->blob);
        assert_non_null(section_string(elf_file_section(file, ".dynstr"), 1));
        if (round & 2)
            assert_true(pwrite(fd, "other", 5, 100) == 5 && futimens(fd, (struct timespec[2]){0}) == 0);
        else
            assert_int_equal(ftruncate(fd, 2048), 0);
        assert_int_equal(section_read_all(elf_file_section(file, ".symtab")).size, 0);
    }
}

TEST(cut_and_damaged_files_are_survived)
{
    static const char *const seeds[] = {
        SEED_FOLDER "gcc-gdwarf-5",
        SEED_FOLDER "gcc-gdwarf-3-gz",
        SEED_FOLDER "gcc-gdwarf-4-fno-asynchronous-unwind-tables",
        SEED_FOLDER "clang-gdwarf-5-ffunction-sections",
    };
    struct dice dice = {{2}};
    for (size_t i = 0; i < ARRAY_COUNT(seeds); i++) {
        CLEANUP(vector_free) byte_vector sound = read_file(seeds[i]);
        assert_in_range(exercise_image(sound.items, sound.count, 1), 16, EXERCISED_ADDRESSES);
        /* The section headers come last, and without them there are no lines. */
        for (size_t size = 0; size < sound.count; size += 37)
            assert_int_equal(exercise_image(sound.items, size, 1), 0);
        CLEANUP(freep) uint8_t *damaged = malloc(sound.count + 1);
        for (int round = 0; round < 1000; round++) {
            dice_damage(&dice, memcpy(damaged, sound.items, sound.count), sound.count);
            exercise_image(damaged, sound.count, 3);
        }
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(cxx_and_both_kinds_of_rust_names_are_demangled),
        cmocka_unit_test(copies_of_a_function_have_its_name),
        cmocka_unit_test(names_that_cannot_be_demangled_stay_as_they_are),
        cmocka_unit_test(a_sorted_table_answers_as_a_scan_does),
        cmocka_unit_test(a_table_that_was_read_in_part_answers_as_a_whole_one_does),
        cmocka_unit_test(a_file_that_shrinks_or_is_overwritten_reads_as_empty),
        cmocka_unit_test(cut_and_damaged_files_are_survived),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
