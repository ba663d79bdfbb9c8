#include "runtime/jit.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/file.h"
#include "unit.h"

/* Above the kernel's limit, so that no real process has a map of this name. */
#define PID 5000001

/* A process with a perf map and a jitdump file, each made when it is first added to. */
struct process {
    struct reader reader;
    char map_path[32];
    int map_fd;
    int dump_fd;
    struct snapshot *snapshot;
    struct jit_index *index;
};

static int open_path(struct reader *reader, const char *path)
{
    const struct process *process = (struct process *)reader;
    const int fd = strcmp(path, "/tmp/perf-7.map") == 0   ? process->map_fd
                   : strcmp(path, "/app/jit-7.dump") == 0 ? process->dump_fd
                                                          : -1;
    errno = ENOENT;
    return fd < 0 ? -1 : dup(fd);
}

static void free_reader(struct reader *reader)
{
    closep(&((struct process *)reader)->map_fd);
    closep(&((struct process *)reader)->dump_fd);
}

static int set_up(void **state)
{
    static const struct reader_ops ops = {.open_path = open_path, .free = free_reader};
    struct process *process = *state = calloc(1, sizeof *process);
    *process = (struct process){{&ops}, "/tmp/jit-test.XXXXXX", -1, -1, snapshot_new(SNAPSHOT_LIVE)};
    process->snapshot->reader = &process->reader;
    process->snapshot->pid = PID;
    process->snapshot->inner_pid = 7;
    process->snapshot->uid = geteuid();
    process->index = jit_index_new(process->snapshot);
    const struct mapping dump = {0x1000, 0x9000, .flags = MAPPING_EXEC, .name = "/app/jit-7.dump"};
    return !VECTOR_PUSH(&process->snapshot->mappings, dump);
}

static int tear_down(void **state)
{
    struct process *process = *state;
    if (process->map_fd >= 0)
        unlink(process->map_path);
    jit_index_free(process->index);
    snapshot_free(process->snapshot);
    free(process);
    return 0;
}

static void append(int *fd, const void *bytes, size_t size)
{
    if (*fd < 0)
        *fd = memfd_create("jit", MFD_CLOEXEC);
    assert_true(file_write_all(*fd, bytes, size));
}

static void add_text(struct process *process, const char *text)
{
    if (process->map_fd < 0)
        process->map_fd = mkstemp(process->map_path);
    append(&process->map_fd, text, strlen(text));
}

static struct jit_symbol symbol_at(struct process *process, uint64_t addr)
{
    struct jit_symbol symbol = {.name = ""};
    jit_find(process->index, addr, &symbol);
    return symbol;
}

#define assert_name(addr, wanted) assert_string_equal(symbol_at(*state, addr).name, wanted)

static bool has_note(const struct process *process, const char *part)
{
    VECTOR_FOR_EACH (note, &process->snapshot->notes)
        if (strstr(*note, part))
            return true;
    return false;
}

TEST(lines_are_read_as_runtimes_write_them)
{
    add_text(*state, "1000 10 LazyCompile:*f app.js:1\n"
                     "0x0000000000002000 0x0000000000000020 void A.b(int, long)\r\n"
                     "\n"
                     "not a line\n"
                     "3000\t10\ttabs  \n"
                     "4000 0 empty\n"
                     "4100 10\n"
                     "ffffffffffffff00 200 wraps\n");
    assert_name(0xfff, "");
    assert_name(0x100f, "LazyCompile:*f app.js:1");
    assert_name(0x1010, "");
    assert_name(0x2000, "void A.b(int, long)");
    assert_name(0x3000, "tabs");
    assert_name(0x4000, "");
    assert_name(0x4100, "");
    assert_name(0xffffffffffffff01, "");
    assert_false(has_note(*state, "perf-7"));
}

TEST(a_later_line_hides_what_it_overlaps)
{
    add_text(*state, "1000 100 old\n1040 10 new\n");
    assert_name(0x103f, "old");
    assert_name(0x1040, "new");
    assert_name(0x1050, "old");
}

TEST(a_half_written_line_counts_only_where_no_whole_one_does)
{
    add_text(*state, "1000 10 whole\n1000 20 hal");
    assert_name(0x1000, "whole");
    assert_false(has_note(*state, "cut short"));
    assert_name(0x1010, "hal");
    assert_true(has_note(*state, "cut short"));
    add_text(*state, "f\n");
    assert_true(jit_refresh(((struct process *)*state)->index));
    assert_name(0x1000, "half");
}

TEST(lines_of_any_length_are_passed)
{
    add_text(*state, "1000 10 ");
    for (int i = 0; i < 30000; i++)
        add_text(*state, "long name ");
    add_text(*state, "\n2000 10 next\n");
    assert_in_range(strlen(symbol_at(*state, 0x1000).name), 60000, 70000);
    assert_name(0x2000, "next");
}

TEST(a_refresh_follows_a_map_that_comes_grows_and_is_written_anew)
{
    struct process *process = *state;
    assert_name(0x1000, "");
    assert_false(jit_refresh(process->index));
    add_text(process, "1000 10 first\n");
    assert_true(jit_refresh(process->index));
    const char *first = symbol_at(process, 0x1000).name;
    assert_false(jit_refresh(process->index));
    add_text(process, "2000 10 second\n");
    assert_true(jit_refresh(process->index));
    assert_name(0x2000, "second");

    assert_int_equal(lseek(process->map_fd, 0, SEEK_SET), 0);
    add_text(process, "3000 10 written anew, and longer than before\n");
    assert_true(jit_refresh(process->index));
    assert_name(0x2000, "");
    assert_name(0x3000, "written anew, and longer than before");
    assert_string_equal(first, "first");
}

TEST(a_map_from_before_the_process_is_not_believed)
{
    struct process *process = *state;
    add_text(process, "1000 10 stale\n");
    process->snapshot->start_time_ns = clock_read_ns(CLOCK_REALTIME) + NS_PER_SECOND;
    assert_name(0x1000, "");
    assert_true(has_note(process, "is stale"));
}

TEST(a_map_of_another_user_is_not_believed)
{
    struct process *process = *state;
    add_text(process, "1000 10 foreign\n");
    if (geteuid() == 0)
        assert_int_equal(fchown(process->map_fd, 12345, 12345), 0);
    else
        process->snapshot->uid = 0;
    assert_name(0x1000, "");
    assert_true(has_note(process, "another user"));
}

TEST(a_map_past_the_limit_is_refused_unread)
{
    struct process *process = *state;
    add_text(process, "1000 10 first\n");
    assert_int_equal(ftruncate(process->map_fd, (off_t)(5 * GIB)), 0);
    assert_name(0x1000, "");
    assert_true(has_note(process, "limit of 4 GiB"));
}

TEST(a_map_of_other_text_gets_a_note)
{
    add_text(*state, "this is no map\n");
    assert_name(0x1000, "");
    assert_true(has_note(*state, "START SIZE name"));
}

TEST(a_core_uses_a_map_that_fits_and_says_so)
{
    struct process *process = *state;
    process->snapshot->origin = SNAPSHOT_CORE;
    add_text(process, "1000 10 fits\n");
    assert_name(0x1000, "fits");
    assert_true(has_note(process, "not proved"));
}

TEST(a_core_refuses_a_map_of_other_addresses)
{
    struct process *process = *state;
    process->snapshot->origin = SNAPSHOT_CORE;
    add_text(process, "1000 10 fits\nf0000 10 does not\n");
    assert_name(0x1000, "");
    assert_true(has_note(process, "another process"));
}

TEST(a_core_refuses_a_map_that_was_written_later)
{
    struct process *process = *state;
    process->snapshot->origin = SNAPSHOT_CORE;
    process->snapshot->time_ns = NS_PER_SECOND;
    add_text(process, "1000 10 later\n");
    assert_name(0x1000, "");
    assert_true(has_note(process, "after the core"));
}

static void add_header(struct process *process, uint32_t padding)
{
    const uint32_t header[10] = {0x4A695444, 1, 40, 62, padding, 7};
    append(&process->dump_fd, header, sizeof header);
}

static void add_record(struct process *process, uint32_t type, const uint64_t *words, size_t count,
                       const void *tail, size_t tail_bytes)
{
    const uint32_t prefix[4] = {type, 16 + 8 * count + tail_bytes};
    append(&process->dump_fd, prefix, sizeof prefix);
    append(&process->dump_fd, words, 8 * count);
    append(&process->dump_fd, tail, tail_bytes);
}

static void add_load(struct process *process, uint64_t start, const char *name)
{
    add_record(process, 0, (uint64_t[]){0, start, start, 0x100, 1}, 5, name, strlen(name) + 1);
}

/* Line 10 from first, and line 20 from 0x10 bytes later. */
static void add_lines(struct process *process, uint64_t start, uint64_t first)
{
    const struct {
        uint64_t addr;
        uint32_t line, column;
        char file[2];
    } __attribute__((packed)) entries[] = {{first, 10, 0, "a"}, {first + 0x10, 20, 0, "\xff"}};
    add_record(process, 2, (uint64_t[]){start, 2}, 2, entries, sizeof entries);
}

TEST(jitdump_gives_names_and_lines_and_follows_moves)
{
    add_header(*state, 0);
    add_lines(*state, 0x2000, 0x2000);
    add_record(*state, 4, (uint64_t[]){1, 2, 3}, 3, "", 0);
    add_load(*state, 0x2000, "mover");
    add_load(*state, 0x3000, "plain");
    assert_int_equal(symbol_at(*state, 0x200f).line, 10);
    assert_null(symbol_at(*state, 0x3000).file);

    add_record(*state, 1, (uint64_t[]){0, 0x5000, 0x2000, 0x5000, 0x100, 1}, 6, "", 0);
    assert_true(jit_refresh(((struct process *)*state)->index));
    assert_name(0x2000, "");
    const struct jit_symbol moved = symbol_at(*state, 0x5010);
    assert_string_equal(moved.name, "mover");
    assert_string_equal(moved.file, "a");
    assert_int_equal(moved.line, 20);
    assert_int_equal(moved.start, 0x5000);
}

TEST(the_lines_of_v8_are_moved_back)
{
    add_header(*state, 0xDEADBEEF);
    add_lines(*state, 0x2000, 0x2040);
    add_load(*state, 0x2000, "f");
    assert_int_equal(symbol_at(*state, 0x2010).line, 20);
}

TEST(where_v8_garbles_a_path_that_of_the_function_is_used)
{
    add_header(*state, 0xDEADBEEF);
    const struct {
        uint64_t addr;
        uint32_t line, column;
        char file[sizeof "/my app.js"];
    } __attribute__((packed))
    entries[] = {{0x2040, 10, 0, "\xad\0\0\0\x47"}, {0x2050, 20, 0, "\xad\0\0\0\x47"}};
    add_record(*state, 2, (uint64_t[]){0x2000, 2}, 2, entries, sizeof entries);
    add_load(*state, 0x2000, "JS:*get size /my app.js:9:1");
    assert_int_equal(symbol_at(*state, 0x2010).line, 20);
    assert_string_equal(symbol_at(*state, 0x2010).file, "/my app.js");
}

TEST(a_half_written_record_waits_for_its_end)
{
    struct process *process = *state;
    add_header(process, 0);
    add_load(process, 0x2000, "whole");
    add_load(process, 0x3000, "half");
    assert_int_equal(ftruncate(process->dump_fd, lseek(process->dump_fd, -2, SEEK_END)), 0);
    assert_name(0x2000, "whole");
    assert_name(0x3000, "");
    append(&process->dump_fd, "f", 2);
    assert_true(jit_refresh(process->index));
    assert_name(0x3000, "half");
}

TEST(a_damaged_jitdump_keeps_what_came_before)
{
    struct process *process = *state;
    add_header(process, 0);
    add_load(process, 0x2000, "whole");
    append(&process->dump_fd, (uint32_t[4]){0, 3}, 16);
    assert_name(0x2000, "whole");
    assert_true(has_note(process, "damaged record"));
}

TEST(of_two_files_that_agree_the_one_with_lines_is_used)
{
    add_header(*state, 0);
    add_lines(*state, 0x2000, 0x2000);
    add_load(*state, 0x2000, "f");
    add_text(*state, "2000 100 f\n");
    assert_int_equal(symbol_at(*state, 0x2000).line, 10);
}

#define PROCESS_TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        PROCESS_TEST(lines_are_read_as_runtimes_write_them),
        PROCESS_TEST(a_later_line_hides_what_it_overlaps),
        PROCESS_TEST(a_half_written_line_counts_only_where_no_whole_one_does),
        PROCESS_TEST(lines_of_any_length_are_passed),
        PROCESS_TEST(a_refresh_follows_a_map_that_comes_grows_and_is_written_anew),
        PROCESS_TEST(a_map_from_before_the_process_is_not_believed),
        PROCESS_TEST(a_map_of_another_user_is_not_believed),
        PROCESS_TEST(a_map_past_the_limit_is_refused_unread),
        PROCESS_TEST(a_map_of_other_text_gets_a_note),
        PROCESS_TEST(a_core_uses_a_map_that_fits_and_says_so),
        PROCESS_TEST(a_core_refuses_a_map_of_other_addresses),
        PROCESS_TEST(a_core_refuses_a_map_that_was_written_later),
        PROCESS_TEST(jitdump_gives_names_and_lines_and_follows_moves),
        PROCESS_TEST(the_lines_of_v8_are_moved_back),
        PROCESS_TEST(where_v8_garbles_a_path_that_of_the_function_is_used),
        PROCESS_TEST(a_half_written_record_waits_for_its_end),
        PROCESS_TEST(a_damaged_jitdump_keeps_what_came_before),
        PROCESS_TEST(of_two_files_that_agree_the_one_with_lines_is_used),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
