#include "source/core/saved.h"

#include <sys/mman.h>

#include "source/core/core.h"
#include "source/core/losses.h"
#include "source/core/preamble.h"
#include "unit.h"

struct pair {
    uint16_t small;
    const char *text;
    uint64_t row[2];
};

static const struct field pair_fields[] = {
    FIELD_BELOW(3, FIELD_NUMBER, struct pair, small, 1000),
    FIELD(4, FIELD_STRING, struct pair, text),
    FIELD(5, FIELD_WORDS, struct pair, row),
    {0},
};

static bool read_pair(struct packer *record, struct pair *pair, struct arena *arena)
{
    const bool is_ok =
        record_get_fields(cursor_over(record->bytes.items, record->bytes.count), pair_fields, pair, arena);
    packer_free(record);
    return is_ok;
}

TEST(fields_of_a_later_release_are_stepped_over)
{
    CLEANUP(arena_free) struct arena arena = {0};
    struct packer record = {0};
    record_put_number(&record, 900, UINT64_MAX);
    record_put_bytes(&record, 901, "new", 3);
    record_put_number(&record, 3, 999);
    record_put_bytes(&record, 5, "\1\2\3", 3);
    struct pair pair = {0};
    assert_true(read_pair(&record, &pair, &arena));
    assert_int_equal(pair.small, 999);
    assert_int_equal(pair.row[1], 2);
}

TEST(fields_that_an_earlier_release_lacked_keep_their_defaults)
{
    CLEANUP(arena_free) struct arena arena = {0};
    struct packer record = {0};
    record_put_bytes(&record, 5, "\1", 1);
    struct pair pair = {.small = 7, .row = {0, UNKNOWN_AMOUNT}};
    assert_true(read_pair(&record, &pair, &arena));
    assert_true(pair.small == 7 && !pair.text && pair.row[0] == 1 && pair.row[1] == UNKNOWN_AMOUNT);
}

TEST(a_value_out_of_range_or_of_the_wrong_kind_is_refused)
{
    CLEANUP(arena_free) struct arena arena = {0};
    struct packer record = {0};
    record_put_number(&record, 3, 1000);
    assert_false(read_pair(&record, &(struct pair){0}, &arena));
    record_put_number(&record, 4, 1);
    assert_false(read_pair(&record, &(struct pair){0}, &arena));
}

/* The bytes of [start, end) of an object that no field covers. */
static size_t uncovered_bytes(const struct field *fields, size_t start, size_t end)
{
    size_t size = end - start;
    for (; fields->tag; fields++)
        size -= fields->offset >= start && fields->offset < end ? fields->size : 0;
    return size;
}

#define UNCOVERED(fields, type, member)                                                                      \
    uncovered_bytes(fields, offsetof(type, member), offsetof(type, member) + sizeof((type *)0)->member)

/* A new member of one of these changes a number here: give it a tag, or count it as not worth saving. */
TEST(every_member_is_saved_but_for_padding_and_what_is_rebuilt)
{
    assert_int_equal(UNCOVERED(saved_thread_fields, struct thread, wait), 2);
    assert_int_equal(UNCOVERED(saved_process_fields, struct snapshot, crash), 14);
    assert_int_equal(uncovered_bytes(saved_call_fields, 0, sizeof(struct source_call)), 0);
    assert_int_equal(uncovered_bytes(saved_module_fields, 0, sizeof(struct module_info)), 4);
    assert_int_equal(uncovered_bytes(saved_location_fields, 0, sizeof(struct location)), 24);
    assert_int_equal(uncovered_bytes(saved_site_fields, 0, sizeof(struct frame)), 18);
    assert_int_equal(uncovered_bytes(saved_mapping_fields, 0, sizeof(struct mapping)), 20);
}

TEST(a_file_with_more_than_65535_segments_reads_back)
{
    enum { COUNT = 70000 };
    CLEANUP(snapshot_freep) struct snapshot *written = snapshot_new(SNAPSHOT_LIVE);
    written->arch = &arch_i386;
    assert_non_null(snapshot_add_thread(written, 1));
    CLEANUP(vector_free) segment_vector loads = {0};
    for (uint64_t i = 0; i < COUNT; i++)
        assert_true(VECTOR_PUSH(&loads, (struct program_header){PT_LOAD, PF_R, 0, i * KIB, 4, 8}));
    CLEANUP(packer_free) struct packer file = {0};
    assert_null(preamble_pack(written, &loads, &file));
    for (uint64_t i = 0; i < COUNT; i++)
        packer_word(&file, i, 4);
    losses_pack(&(struct losses){0}, &file);

    CLEANUP(closep) const int fd = memfd_create("saved", MFD_CLOEXEC);
    assert_true(file_write_all(fd, file.bytes.items, file.bytes.count));
    char path[64];
    snprintf(path, sizeof path, "/proc/self/fd/%d", fd);
    CLEANUP(snapshot_freep) struct snapshot *opened = NULL;
    assert_null(core_open(path, &(struct core_options){0}, &opened));
    uint64_t words[2];
    assert_int_equal(snapshot_read_fresh(opened, (COUNT - 1) * KIB, words, sizeof words), 8);
    assert_int_equal(words[0], COUNT - 1);
    assert_false(opened->is_partial);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(fields_of_a_later_release_are_stepped_over),
        cmocka_unit_test(fields_that_an_earlier_release_lacked_keep_their_defaults),
        cmocka_unit_test(a_value_out_of_range_or_of_the_wrong_kind_is_refused),
        cmocka_unit_test(a_file_with_more_than_65535_segments_reads_back),
        cmocka_unit_test(every_member_is_saved_but_for_padding_and_what_is_rebuilt),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
