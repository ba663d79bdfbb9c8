#include <fcntl.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/crew.h"
#include "base/error.h"
#include "base/escape.h"
#include "base/file.h"
#include "base/number.h"
#include "base/table.h"
#include "base/units.h"
#include "unit.h"

TEST(cursor_stays_failed_after_an_overrun)
{
    struct cursor cursor = cursor_over("\1\2\3", 3);
    assert_int_equal(cursor_u16(&cursor), 0x0201);
    assert_int_equal(cursor_u32(&cursor), 0);
    cursor_seek(&cursor, 0);
    assert_int_equal(cursor_u8(&cursor), 0);
    assert_false(cursor_ok(&cursor));
    assert_string_equal(cursor_string(&cursor), "");
}

TEST(cursor_reads_leb128)
{
    struct cursor cursor = text_cursor("\xac\x02\x80");
    assert_int_equal(cursor_uleb(&cursor), 300);
    assert_int_equal(cursor_uleb(&cursor), 0);
    assert_false(cursor_ok(&cursor));
}

TEST(cursor_reads_back_any_number_and_refuses_an_overflow)
{
    struct dice dice = {{1}};
    for (int round = 0; round < 10000; round++) {
        const uintmax_t number = dice_roll(&dice) >> dice_below(&dice, 64);
        char text[96];
        snprintf(text, sizeof text, " %ju\t0x%jx %jX", number, number, number);
        struct cursor cursor = text_cursor(text);
        assert_int_equal(cursor_decimal(&cursor), number);
        assert_int_equal(cursor_hex(&cursor), number);
        assert_int_equal(cursor_hex(&cursor), number);
        assert_true(cursor_ok(&cursor));
    }
    struct cursor too_large = text_cursor("18446744073709551616");
    assert_int_equal(cursor_decimal(&too_large), 0);
    assert_false(cursor_ok(&too_large));
}

TEST(cursor_finds_a_field_only_at_the_start_of_a_line)
{
    const struct cursor status = text_cursor("Name:\tPid: 1\nPid:\t42\n");
    struct cursor pid = cursor_field(&status, "Pid:");
    assert_int_equal(cursor_decimal(&pid), 42);
    assert_true(cursor_field(&status, "Uid:").failed);
}

TEST(escape_leaves_nothing_for_a_terminal_to_act_on)
{
    CLEANUP(arena_free) struct arena arena = {0};
    const char *clean = "caf\xc3\xa9 (1)";
    assert_ptr_equal(escape_text(&arena, clean), clean);
    assert_int_equal(escape_width(clean), 8);
    assert_string_equal(escape_text(&arena, "a\n\033[2J\x7f"), "a\\n\\x1b[2J\\x7f");
    assert_string_equal(escape_text(&arena, "\xc2\x9b \xc0\xaf \xed\xa0\x80 \xe2\x82"),
                        "\\xc2\\x9b \\xc0\\xaf \\xed\\xa0\\x80 \\xe2\\x82");
    assert_string_equal(escape_keeping_c0(&arena, "a\n\xff"), "a\n\\xff");
}

TEST(escaping_any_bytes_gives_text_that_needs_no_more)
{
    struct dice dice = {{2}};
    for (int round = 0; round < 10000; round++) {
        CLEANUP(arena_free) struct arena arena = {0};
        char text[] = "\xf0\x9f\x98\x80\xe2\x82\xac\xc3\xa9z";
        dice_damage(&dice, text, sizeof text - 1);
        const char *escaped = escape_text(&arena, text);
        assert_ptr_equal(escape_text(&arena, escaped), escaped);
    }
}

TEST(an_error_names_its_cause_on_one_line)
{
    CLEANUP(snapstack_error_freep)
    struct snapstack_error *error = error_errno(EACCES, "cannot open %s", "a\nb");
    assert_int_equal(snapstack_error_code(error), SNAPSTACK_ERR_PERMISSION);
    assert_string_equal(snapstack_error_message(error), "cannot open a\\nb: Permission denied");
}

TEST(a_table_keeps_its_values_in_order_as_it_grows)
{
    CLEANUP(table_free) struct table table = {0};
    for (uint64_t key = 0; key < 20000; key++) {
        const uint64_t half = key / 2;
        bool is_new;
        *(uint64_t *)table_intern(&table, &half, sizeof half, sizeof key, &is_new) += key;
        assert_int_equal(is_new, key % 2 == 0);
    }
    uint64_t expected = 0;
    TABLE_FOR_EACH (uint64_t, sum, &table) {
        assert_int_equal(*(const uint64_t *)table_key(sum), expected);
        assert_int_equal(*sum, 4 * expected++ + 1);
    }
    assert_int_equal(expected, 10000);
    assert_null(table_find(&table, &expected, sizeof expected));
}

TEST(sizes_that_overflow_are_refused)
{
    CLEANUP(arena_free) struct arena arena = {0};
    assert_null(ARENA_ARRAY(&arena, uint64_t, SIZE_MAX / 4));
    assert_false(range_contains(16, 16, 24, UINT64_MAX));
    assert_true(range_contains(16, 16, 24, 8));
}

TEST(amounts_read_well)
{
    assert_string_equal(units_bytes(512).text, "512 B");
    assert_string_equal(units_bytes(1536 * KIB).text, "1.5 MiB");
    assert_string_equal(units_bytes(GIB - 1).text, "1.0 GiB");
    assert_string_equal(units_duration(18400).text, "18 us");
    assert_string_equal(units_count(1234567).text, "1,234,567");
    assert_string_equal(units_time(86400 * NS_PER_SECOND).text, "1970-01-02T00:00:00Z");
}

TEST(only_regular_files_inside_the_root_are_opened)
{
    char folder[] = "/tmp/snapstack-unit-XXXXXX";
    CLEANUP(closep) const int root = open(mkdtemp(folder), O_PATH);
    assert_int_equal(mknodat(root, "file", S_IFREG | 0600, 0), 0);
    assert_int_equal(mkfifoat(root, "fifo", 0600), 0);
    assert_int_equal(symlinkat("/file", root, "inward"), 0);
    assert_int_equal(symlinkat("../../../bin/sh", root, "outward"), 0);

    CLEANUP(closep) const int inward = file_open_in_root(root, "/inward");
    assert_true(inward >= 0);
    assert_int_equal(file_open_in_root(root, "/outward"), -1);
    assert_int_equal(file_open_in_root(root, "/fifo"), -1);
    assert_int_equal(file_open_regular(AT_FDCWD, "/dev/null"), -1);
    assert_int_equal(errno, ENXIO);

    const char *const names[] = {"file", "fifo", "inward", "outward"};
    for (size_t i = 0; i < ARRAY_COUNT(names); i++)
        unlinkat(root, names[i], 0);
    rmdir(folder);
}

static void count_job(void *context, size_t index)
{
    ((int *)context)[index]++;
}

TEST(each_job_runs_once_whether_or_not_it_was_begun)
{
    struct crew crew;
    crew_init(&crew);
    for (int round = 0; round < 50; round++) {
        int runs[3][300] = {0};
        struct crew_jobs jobs[3];
        for (size_t i = 0; i < ARRAY_COUNT(jobs); i++)
            jobs[i] = (struct crew_jobs){count_job, runs[i], ARRAY_COUNT(runs[i])};
        crew_begin(&crew, &jobs[0]);
        crew_begin(&crew, &jobs[1]);
        assert_false(crew_is_through(&jobs[2]));
        for (size_t i = ARRAY_COUNT(jobs); i-- > 0;) {
            crew_finish(&crew, &jobs[i]);
            for (size_t j = 0; j < ARRAY_COUNT(runs[i]); j++)
                assert_int_equal(runs[i][j], 1);
        }
        assert_null(crew.queue);
        if (round % 10 == 9)
            crew_dismiss(&crew);
    }
    assert_int_equal(crew.helper_count, 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(cursor_stays_failed_after_an_overrun),
        cmocka_unit_test(cursor_reads_leb128),
        cmocka_unit_test(cursor_reads_back_any_number_and_refuses_an_overflow),
        cmocka_unit_test(cursor_finds_a_field_only_at_the_start_of_a_line),
        cmocka_unit_test(escape_leaves_nothing_for_a_terminal_to_act_on),
        cmocka_unit_test(escaping_any_bytes_gives_text_that_needs_no_more),
        cmocka_unit_test(an_error_names_its_cause_on_one_line),
        cmocka_unit_test(a_table_keeps_its_values_in_order_as_it_grows),
        cmocka_unit_test(sizes_that_overflow_are_refused),
        cmocka_unit_test(amounts_read_well),
        cmocka_unit_test(only_regular_files_inside_the_root_are_opened),
        cmocka_unit_test(each_job_runs_once_whether_or_not_it_was_begun),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
