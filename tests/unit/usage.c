/* smaps, cgroups and the core filter, with what this machine may not have: swap, huge pages, DAX, and the
 * other version of cgroups. */
#include <fcntl.h>
#include <ftw.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "analysis/memory.h"
#include "base/file.h"
#include "source/live/cgroup.h"
#include "source/live/smaps.h"
#include "unit.h"

static size_t read_nothing(struct reader *reader, uint64_t addr, void *buffer, size_t size)
{
    (void)reader, (void)addr, (void)buffer, (void)size;
    return 0;
}

static void free_nothing(struct reader *reader)
{
    (void)reader;
}

static struct snapshot *parse(const char *text)
{
    static const struct reader_ops ops = {.read_memory = read_nothing, .free = free_nothing};
    static struct reader reader = {&ops};
    struct snapshot *snapshot = snapshot_new(SNAPSHOT_LIVE);
    snapshot->arch = &arch_x86_64;
    snapshot->reader = &reader;
    CLEANUP(closep) const int fd = memfd_create("smaps", MFD_CLOEXEC);
    assert_int_equal(pwrite(fd, text, strlen(text), 0), strlen(text));
    assert_null(smaps_read(snapshot, -1, fd));
    return snapshot;
}

static struct memory_report *explain(struct snapshot *snapshot)
{
    struct memory_report *report = NULL;
    assert_null(memory_explain(snapshot, NULL, NULL, &report));
    return report;
}

static bool says(const struct memory_report *report, const char *part)
{
    for (size_t i = 0; i < report->sentence_count; i++)
        if (strstr(report->sentences[i], part))
            return true;
    return false;
}

TEST(unknown_fields_and_flags_are_ignored)
{
    CLEANUP(snapshot_freep)
    struct snapshot *snapshot = parse(
        "1000-9000 rw-p 00000000 00:00 0 \nRss: 20 kB\nRss_Future: 4 kB\nPss_Dirty: 4 kB\nPss: 10 kB\n"
        "Shared_Dirty: 4 kB\nPrivate_Dirty: 8 kB\nSwapPss: 1 kB\nSwap: 4 kB\nNovel: yes\nlower_case: 1\n"
        "Anonymous: 12 kB\nVmFlags: rd zz shx ?? dd \n");
    assert_int_equal(snapshot->mappings.count, 1);
    const struct mapping_usage wanted = {20 * KIB, 10 * KIB, 12 * KIB, 4 * KIB, 12 * KIB, 0, USAGE_DONT_DUMP};
    assert_memory_equal(snapshot->mappings.items[0].usage, &wanted, sizeof wanted);
}

TEST(a_mapping_that_grew_between_two_reads_is_counted_once)
{
    CLEANUP(snapshot_freep)
    struct snapshot *snapshot =
        parse("1000-2000 rw-p 00000000 00:00 0\nRss: 4 kB\n1000-3000 rw-p 00000000 00:00 0\nRss: 8 kB\n");
    assert_int_equal(explain(snapshot)->total.amounts.bytes[MEASURE_RSS], 8 * KIB);
}

TEST(a_mapping_that_was_split_between_two_reads_leaves_no_hole)
{
    CLEANUP(snapshot_freep)
    struct snapshot *snapshot = parse("1000-4000 rw-p 00000000 00:00 0\n3000-5000 r--p 00000000 00:00 0\n");
    assert_int_equal(explain(snapshot)->total.amounts.bytes[MEASURE_SIZE], 16 * KIB);
}

TEST(huge_pages_swap_and_named_mappings_are_told_apart)
{
    CLEANUP(snapshot_freep)
    struct snapshot *snapshot = parse("200000-600000 rw-p 00000000 00:0f 5 /anon_hugepage "
                                      "(deleted)\nPrivate_Hugetlb: 2048 kB\nVmFlags: ht\n"
                                      "700000-800000 rw-p 00000000 00:00 0 [anon:object cache]\nRss: 4 kB\n"
                                      "900000-910000 rw-p 00000000 00:00 0\nSwap: 64 kB\n");
    const struct memory_report *report = explain(snapshot);
    assert_int_equal(report->kinds[0].kind, MEMORY_HUGE_PAGES);
    assert_int_equal(report->kinds[0].amounts.bytes[MEASURE_HUGETLB], 2 * MIB);
    assert_int_equal(report->kinds[1].kind, MEMORY_NAMED);
    assert_string_equal(report->kinds[1].names[0].name, "[anon:object cache]");
    assert_int_equal(report->kinds[2].kind, MEMORY_ANONYMOUS);
    assert_int_equal(report->total.amounts.bytes[MEASURE_RSS], 4 * KIB);
    assert_true(says(report, "2.0 MiB is in huge pages"));
    assert_true(says(report, "64 KiB is in swap"));
}

TEST(a_stack_that_merged_with_the_memory_above_it_is_cut_free)
{
    CLEANUP(snapshot_freep)
    struct snapshot *snapshot =
        parse("ff000-100000 ---p 00000000 00:00 0\n100000-1900000 rw-p 00000000 00:00 0\nRss: 16392 kB\n");
    struct thread *thread = snapshot_add_thread(snapshot, 1);
    registers_set(&thread->registers, arch_x86_64.sp, 0x8fee00);
    assert_true(VECTOR_PUSH(&thread->stack.frames, (struct frame){.sp = 0x8fef00}));
    thread->stack.end = STACK_END_COMPLETE;
    const struct memory_report *report = explain(snapshot);
    assert_int_equal(report->part_count, 3);
    assert_int_equal(report->parts[0].kind, MEMORY_STACK_GUARD);
    assert_int_equal(report->parts[1].kind, MEMORY_THREAD_STACK);
    assert_int_equal(report->parts[1].amounts.bytes[MEASURE_SIZE], 8 * MIB);
    assert_int_equal(report->parts[1].amounts.bytes[MEASURE_RSS], 8 * KIB);
    assert_int_equal(report->parts[2].kind, MEMORY_ANONYMOUS);
    assert_int_equal(report->parts[2].amounts.bytes[MEASURE_RSS], 16 * MIB);
}

TEST(each_bit_of_the_filter_selects_its_own_mappings)
{
    static const struct {
        const char *name;
        uint32_t flags;
        struct mapping_usage usage;
        uint32_t selecting_bits;
    } cases[] = {
        {"", 0, {.anonymous_bytes = 1}, 0x1},
        {"", 0, {.swap_bytes = 1}, 0x1},
        {"", 0, {0}, 0},
        {"", 0, {.anonymous_bytes = 1, .flags = USAGE_DONT_DUMP}, 0},
        {"/dev/zero", MAPPING_DELETED, {.flags = USAGE_SHARED}, 0x2},
        {"[anon_shmem:ring]", 0, {.flags = USAGE_SHARED}, 0x2},
        {"/data", 0, {0}, 0x4},
        {"/data", MAPPING_SHARED, {0}, 0x4},
        {"/data", 0, {.anonymous_bytes = 1}, 0x5},
        {"/data", 0, {.flags = USAGE_SHARED}, 0x8},
        {"/lib.so", 0, {.flags = USAGE_FILE_HEADER}, 0x14},
        {"/huge", 0, {.flags = USAGE_HUGETLB}, 0x20},
        {"/huge", 0, {.flags = USAGE_HUGETLB | USAGE_SHARED}, 0x40},
        {"/pmem", 0, {.flags = USAGE_DAX}, 0x80},
        {"/pmem", 0, {.flags = USAGE_DAX | USAGE_SHARED}, 0x100},
        {"/dev/gpu", 0, {.flags = USAGE_DEVICE | USAGE_SHARED}, 0},
        {"[vvar]", 0, {.flags = USAGE_DEVICE | USAGE_DONT_DUMP}, FILTER_ALL},
    };
    CLEANUP(snapshot_freep) struct snapshot *snapshot = snapshot_new(SNAPSHOT_LIVE);
    for (size_t i = 0; i < ARRAY_COUNT(cases); i++) {
        const struct mapping mapping = {0, MIB, .flags = cases[i].flags, .name = cases[i].name,
                                        .usage = &cases[i].usage};
        for (int bit = 0; bit < FILTER_BIT_COUNT; bit++) {
            const uint64_t selected = bit == FILTER_ELF_HEADERS && mapping.name[0] == '/' ? 4 * KIB : MIB;
            assert_int_equal(filter_dump_bytes(snapshot, &mapping, 1U << bit),
                             cases[i].selecting_bits & 1U << bit ? selected : 0);
        }
    }
}

TEST(masks_are_hex_or_names)
{
    static const struct {
        const char *text;
        uint32_t mask;
    } cases[] = {
        {"33", 0x33},
        {"0x3F", 0x3f},
        {"0X1", 1},
        {"00000033\n", 0x33},
        {"0", 0},
        {"default", 0x33},
        {"all", 0x1ff},
        {"ffffffff", 0x1ff},
        {"default shared-dax", 0x133},
        {"elf-headers,4", 0x14},
    };
    for (size_t i = 0; i < ARRAY_COUNT(cases); i++) {
        uint32_t mask = UINT32_MAX;
        assert_null(filter_parse(cases[i].text, &mask));
        assert_int_equal(mask, cases[i].mask);
    }
    static const char *const wrong[] = {"",   "private", "0x",          "200",
                                        "-1", "3g",      "all,nothing", "1ffffffffffffffff"};
    for (size_t i = 0; i < ARRAY_COUNT(wrong); i++) {
        uint32_t mask;
        CLEANUP(snapstack_error_freep) struct snapstack_error *error = filter_parse(wrong[i], &mask);
        assert_true(error && error->code == SNAPSTACK_ERR_USAGE);
    }
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *walk)
{
    (void)status, (void)type, (void)walk;
    return remove(path);
}

/* files are pairs of a path and its text, or NULL for a folder. The mount point has a blank in its name. */
static struct process_usage read_cgroup(const char *membership, const char *root, const char *type,
                                        const char *const files[][2], size_t count)
{
    char folder[] = "/tmp/cgroup test.XXXXXX", mounts[256];
    assert_non_null(mkdtemp(folder));
    CLEANUP(closep) const int dir_fd = open(folder, O_PATH | O_CLOEXEC);
    for (size_t i = 0; i < count; i++) {
        CLEANUP(closep)
        const int fd = files[i][1] ? openat(dir_fd, files[i][0], O_WRONLY | O_CREAT, 0600) : -1;
        assert_true(files[i][1] ? file_write_all(fd, files[i][1], strlen(files[i][1]))
                                : mkdirat(dir_fd, files[i][0], 0700) == 0);
    }
    snprintf(mounts, sizeof mounts,
             "1 0 0:1 / /nowhere rw - cgroup cgroup rw,cpu\n2 0 0:2 %s /tmp/cgroup\\040%s rw shared:4 - %s\n",
             root, strchr(folder, ' ') + 1, type);
    struct process_usage usage;
    memset(&usage, 0xff, sizeof usage);
    cgroup_read_memory(text_cursor(membership), text_cursor(mounts), &usage);
    assert_int_equal(nftw(folder, remove_entry, 4, FTW_DEPTH | FTW_PHYS), 0);
    return usage;
}

TEST(in_version_2_the_ancestor_with_least_room_counts)
{
    static const char *const files[][2] = {
        {"slice"},
        {"slice/memory.max", "10000\n"},
        {"slice/memory.current", "9900\n"},
        {"slice/memory.stat", "anon 9000\nfile 900\ninactive_file 500\nactive_file 300\n"},
        {"slice/app"},
        {"slice/app/memory.max", "4000\n"},
        {"slice/app/memory.high", "3000\n"},
        {"slice/app/memory.current", "1000\n"},
        {"slice/app/leaf"},
        {"slice/app/leaf/memory.max", "max\n"},
        {"slice/app/leaf/memory.current", "10\n"},
    };
    struct process_usage usage =
        read_cgroup("0::/slice/app/leaf\n", "/", "cgroup2 cgroup2 rw", files, ARRAY_COUNT(files));
    assert_int_equal(usage.cgroup_version, 2);
    assert_int_equal(usage.cgroup_limit_bytes, 10000);
    assert_int_equal(usage.cgroup_used_bytes, 9900);
    assert_int_equal(usage.cgroup_cache_bytes, 800);
    assert_int_equal(usage.cgroup_high_bytes, 3000);

    CLEANUP(snapshot_freep) struct snapshot *snapshot = parse("1000-2000 rw-p 00000000 00:00 0\n");
    snapshot->usage = usage;
    assert_true(says(explain(snapshot), "cgroup (v2) uses 9.7 KiB of its 9.8 KiB limit (99%)"));

    usage = read_cgroup("0::/../slice\n", "/", "cgroup2 cgroup2 rw", files, ARRAY_COUNT(files));
    assert_int_equal(usage.cgroup_used_bytes, UNKNOWN_AMOUNT);
}

TEST(version_1_is_read_through_a_containers_mount)
{
    static const char *const files[][2] = {
        {"memory.limit_in_bytes", "9223372036854771712\n"},
        {"memory.usage_in_bytes", "700\n"},
        {"memory.stat", "active_file 1\nhierarchical_memory_limit 2048\ntotal_active_file 20\n"},
    };
    const char *const membership = "5:cpu:/\n4:blkio,memory:/docker/1\n0::/\n",
                      *type = "cgroup cgroup rw,blkio,memory";
    struct process_usage usage = read_cgroup(membership, "/docker/1", type, files, ARRAY_COUNT(files));
    assert_int_equal(usage.cgroup_version, 1);
    assert_int_equal(usage.cgroup_limit_bytes, 2048);
    assert_int_equal(usage.cgroup_used_bytes, 700);
    assert_int_equal(usage.cgroup_cache_bytes, 20);

    usage = read_cgroup(membership, "/docker/1", type, files, 2);
    assert_int_equal(usage.cgroup_limit_bytes, UNKNOWN_AMOUNT);
    usage = read_cgroup("4:memory:/docker/12\n", "/docker/1", type, files, ARRAY_COUNT(files));
    assert_int_equal(usage.cgroup_used_bytes, UNKNOWN_AMOUNT);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(unknown_fields_and_flags_are_ignored),
        cmocka_unit_test(a_mapping_that_grew_between_two_reads_is_counted_once),
        cmocka_unit_test(a_mapping_that_was_split_between_two_reads_leaves_no_hole),
        cmocka_unit_test(huge_pages_swap_and_named_mappings_are_told_apart),
        cmocka_unit_test(a_stack_that_merged_with_the_memory_above_it_is_cut_free),
        cmocka_unit_test(each_bit_of_the_filter_selects_its_own_mappings),
        cmocka_unit_test(masks_are_hex_or_names),
        cmocka_unit_test(in_version_2_the_ancestor_with_least_room_counts),
        cmocka_unit_test(version_1_is_read_through_a_containers_mount),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
