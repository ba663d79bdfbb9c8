#include <fcntl.h>
#include <sys/socket.h>
#include <sys/sysmacros.h>

#include "source/live/calls.h"
#include "source/live/maps.h"
#include "source/live/task.h"
#include "unit.h"

#define STAT_TAIL " S 1 7 7 0 -1 4194368 90 1000 2 2000 30 4 5 6 20 0 1 0 555 8 9\n"

TEST(a_position_gives_the_call_and_its_arguments)
{
    struct task_position position;
    assert_true(task_parse_position(text_cursor("202 0x10 0x189 0x0 0x0 0x0 0xffffffff 0x7ffc10 0x7f0020\n"),
                                    &position));
    assert_true(position.call.present && !position.is_running);
    assert_int_equal(position.call.number, 202);
    assert_int_equal(position.call.args[5], 0xffffffff);
    assert_int_equal(position.sp, 0x7ffc10);
    assert_int_equal(position.pc, 0x7f0020);
}

TEST(a_position_can_be_outside_any_call_or_running)
{
    struct task_position position;
    assert_true(task_parse_position(text_cursor("-1 0x7ffc10 0x401000\n"), &position));
    assert_false(position.call.present);
    assert_int_equal(position.pc, 0x401000);
    assert_true(task_parse_position(text_cursor("running\n"), &position) && position.is_running);
    assert_false(task_parse_position(text_cursor("202 0x10\n"), &position));
    assert_false(task_parse_position(text_cursor(""), &position));
}

TEST(no_name_disturbs_the_fields_of_stat)
{
    struct dice dice = {{1, 2, 3}};
    for (int round = 0; round < 5000; round++) {
        static const char alphabet[] = "() \nRZ1-\xff";
        char name[16] = {0}, line[128];
        for (uint64_t i = dice_below(&dice, sizeof name); i-- > 0;)
            name[i] = alphabet[dice_below(&dice, sizeof alphabet - 1)];
        snprintf(line, sizeof line, "7 (%s)" STAT_TAIL, name);
        struct task_stat stat;
        assert_true(task_parse_stat(text_cursor(line), &stat));
        assert_string_equal(stat.name, name);
        assert_true(stat.state == 'S' && stat.parent_pid == 1 && !stat.is_kernel_thread && !stat.is_exiting);
        assert_true(stat.user_ticks == 30 && stat.system_ticks == 4 && stat.start_ticks == 555);
        assert_true(stat.page_faults == 92 && stat.reaped_ticks == 11);
    }
}

TEST(the_innermost_id_is_the_last_on_its_line)
{
    const struct cursor status = text_cursor("Name:\tNSpid:\t9\nNSpid:\t4000\t70\t2\nVmRSS:\t  12 kB\n");
    uint64_t number;
    assert_true(task_parse_status_number(&status, "NSpid:", &number) && number == 2);
    assert_true(task_parse_status_number(&status, "VmRSS:", &number) && number == 12);
    assert_false(task_parse_status_number(&status, "VmSize:", &number));
}

static const struct mapping *add_line(struct snapshot *snapshot, const char *line)
{
    struct mapping *mapping;
    assert_null(maps_add_line(snapshot, -1, text_cursor(line), &snapshot->mappings, &mapping));
    return mapping;
}

TEST(a_mapping_keeps_its_odd_name)
{
    CLEANUP(snapshot_freep) struct snapshot *snapshot = snapshot_new(SNAPSHOT_LIVE);
    const struct mapping *mapping =
        add_line(snapshot, "1000-3000 r-xs 00002000 fe:01 42    /a b\\012c (deleted)");
    assert_string_equal(mapping->name, "/a b\nc");
    assert_int_equal(mapping->flags, MAPPING_READ | MAPPING_EXEC | MAPPING_SHARED | MAPPING_DELETED);
    assert_true(mapping->start == 0x1000 && mapping->end == 0x3000 && mapping->offset == 0x2000);
    assert_true(mapping->device == makedev(0xfe, 1) && mapping->inode == 42);
    assert_string_equal(add_line(snapshot, "1000-3000 ---p 00000000 00:00 0 ")->name, "");
    assert_null(add_line(snapshot, "3000-1000 ---p 00000000 00:00 0"));
}

static enum stop_effect effect_of(const struct arch *arch, const char *name, int fd, uint64_t third,
                                  uint64_t fourth)
{
    struct snapshot snapshot = {.arch = arch};
    CLEANUP(closep) const int proc_fd = open("/proc/self", O_PATH);
    struct system_call call = {.present = true, .args = {(uint64_t)fd, 0, third, fourth}};
    while (!arch_syscall_name(arch, call.number) || strcmp(arch_syscall_name(arch, call.number), name) != 0)
        assert_true(++call.number < arch->syscall_count);
    return calls_stop_effect(&(struct process){.snapshot = &snapshot, .proc_fd = proc_fd}, &call);
}

TEST(a_wait_may_be_stopped_only_if_it_has_no_timeout_to_lose)
{
    assert_int_equal(effect_of(&arch_x86_64, "futex", 0, 0, 0x1000), STOP_IS_HARMLESS);
    assert_int_equal(effect_of(&arch_i386, "futex_time64", 0, 0, 0x1000), STOP_IS_HARMLESS);
    assert_int_equal(effect_of(&arch_x86_64, "epoll_wait", 3, 1, UINT32_MAX), STOP_IS_HIDEABLE);
    assert_int_equal(effect_of(&arch_aarch64, "epoll_pwait", 3, 1, 50), STOP_RESETS_TIMER);
    assert_int_equal(effect_of(&arch_x86_64, "rt_sigtimedwait", 0, 0x1000, 8), STOP_RESETS_TIMER);
    assert_int_equal(effect_of(&arch_aarch64, "ppoll", 0, 0, 0), STOP_IS_HARMLESS);
    assert_int_equal(effect_of(&arch_aarch64, "ppoll", 0, 0x1000, 0), STOP_IS_DOUBTFUL);
    assert_int_equal(effect_of(&arch_x86_64, "ioctl", 0, 0, 0), STOP_IS_DOUBTFUL);
}

TEST(a_transfer_may_be_stopped_only_if_it_is_all_or_nothing)
{
    int pipe_fds[2] = {0}, socket_fds[2] = {0};
    assert_true(pipe(pipe_fds) == 0 && socketpair(AF_UNIX, SOCK_STREAM, 0, socket_fds) == 0);
    assert_int_equal(effect_of(&arch_x86_64, "write", pipe_fds[1], 4096, 0), STOP_IS_HARMLESS);
    assert_int_equal(effect_of(&arch_x86_64, "write", pipe_fds[1], 4097, 0), STOP_CUTS_IT_SHORT);
    assert_int_equal(effect_of(&arch_x86_64, "write", socket_fds[1], 10, 0), STOP_CUTS_IT_SHORT);
    assert_int_equal(effect_of(&arch_x86_64, "read", pipe_fds[0], 10, 0), STOP_IS_HARMLESS);
    assert_int_equal(effect_of(&arch_x86_64, "read", socket_fds[0], 10, 0), STOP_RESETS_TIMER);
    assert_int_equal(effect_of(&arch_x86_64, "recvfrom", socket_fds[0], 10, MSG_WAITALL), STOP_CUTS_IT_SHORT);
    for (int i = 0; i < 2; i++) {
        close(pipe_fds[i]);
        close(socket_fds[i]);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_position_gives_the_call_and_its_arguments),
        cmocka_unit_test(a_position_can_be_outside_any_call_or_running),
        cmocka_unit_test(no_name_disturbs_the_fields_of_stat),
        cmocka_unit_test(the_innermost_id_is_the_last_on_its_line),
        cmocka_unit_test(a_mapping_keeps_its_odd_name),
        cmocka_unit_test(a_wait_may_be_stopped_only_if_it_has_no_timeout_to_lose),
        cmocka_unit_test(a_transfer_may_be_stopped_only_if_it_is_all_or_nothing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
