/* The library as a program uses it, through snapstack.h. */
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "snapstack.h"
#include "unit.h"

enum { CHILD_STATUS = 7 };

struct child {
    pid_t pid;
    int release_fd;
};

__attribute__((always_inline)) static inline void wait_inlined(int ready_fd, int release_fd)
{
    char byte = 0;
    if (write(ready_fd, &byte, 1) == 1 && read(release_fd, &byte, 1) == 0)
        _exit(CHILD_STATUS);
}

__attribute__((noinline)) static void wait_for_release(int ready_fd, int release_fd)
{
    wait_inlined(ready_fd, release_fd);
    _exit(1);
}

static struct child start_child(void)
{
    int ready[2] = {-1, -1}, release[2] = {-1, -1};
    assert_int_equal(pipe(ready) | pipe(release), 0);
    const pid_t pid = fork();
    if (pid == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        close(release[1]);
        wait_for_release(ready[1], release[0]);
    }
    char byte;
    assert_int_equal(read(ready[0], &byte, 1), 1);
    close(ready[0]);
    close(ready[1]);
    close(release[0]);
    return (struct child){pid, release[1]};
}

static void end_child(struct child child)
{
    int status;
    close(child.release_fd);
    assert_int_equal(waitpid(child.pid, &status, 0), child.pid);
    assert_int_equal(WEXITSTATUS(status), CHILD_STATUS);
}

static void expect_error(struct snapstack_error *error, enum snapstack_error_code code)
{
    assert_non_null(error);
    assert_int_equal(snapstack_error_code(error), code);
    snapstack_error_free(error);
}

TEST(a_program_reads_the_frames_of_its_child_and_keeps_its_exit_status)
{
    const struct child child = start_child();
    struct snapstack *handle;
    assert_null(snapstack_new(NULL, &handle));
    assert_null(snapstack_add_process(handle, child.pid));
    end_child(child);

    struct snapstack_thread thread = {.size = sizeof thread};
    assert_false(snapstack_get_thread(handle, 1, &thread));
    assert_true(snapstack_get_thread(handle, 0, &thread));
    assert_int_equal(thread.tid, child.pid);
    assert_string_equal(thread.end, "complete");
    assert_true(snapstack_is_complete(handle));

    struct snapstack_frame frame = {.size = sizeof frame};
    size_t count = 0, inlined_at = 0;
    for (; snapstack_get_frame(handle, 0, count, &frame); count++)
        if (frame.is_inlined && strcmp(frame.function, "wait_inlined") == 0)
            inlined_at = count;
    assert_int_equal(count, thread.frame_count);
    assert_true(snapstack_get_frame(handle, 0, inlined_at + 1, &frame));
    assert_non_null(strstr(frame.function, "wait_for_release"));
    assert_non_null(strstr(frame.file, "library.c"));
    snapstack_free(handle);
}

TEST(an_input_that_fails_leaves_the_report_as_it_was)
{
    struct snapstack *handle;
    struct snapstack_thread thread = {.size = sizeof thread};
    assert_null(snapstack_new(NULL, &handle));
    expect_error(snapstack_add_process(handle, INT32_MAX), SNAPSTACK_ERR_NOT_FOUND);
    expect_error(snapstack_add_core(handle, "/no/such/core"), SNAPSTACK_ERR_NOT_FOUND);
    expect_error(snapstack_save(handle, "/no/such/snapshot"), SNAPSTACK_ERR_USAGE);
    expect_error(snapstack_watch(handle), SNAPSTACK_ERR_USAGE);
    assert_false(snapstack_get_thread(handle, 0, &thread));
    snapstack_free(handle);
}

TEST(options_of_an_older_or_newer_program_are_understood_or_refused)
{
    struct {
        struct snapstack_options known;
        int later;
    } options = {.known.size = offsetof(struct snapstack_options, filter), .known.filter = "not read"};
    struct snapstack *handle;
    assert_null(snapstack_new(&options.known, &handle));
    snapstack_free(handle);

    memset(&options, 0, sizeof options);
    expect_error(snapstack_new(&options.known, &handle), SNAPSTACK_ERR_USAGE);
    options.known.size = sizeof options;
    assert_null(snapstack_new(&options.known, &handle));
    snapstack_free(handle);
    options.later = 1;
    expect_error(snapstack_new(&options.known, &handle), SNAPSTACK_ERR_UNSUPPORTED);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_program_reads_the_frames_of_its_child_and_keeps_its_exit_status),
        cmocka_unit_test(an_input_that_fails_leaves_the_report_as_it_was),
        cmocka_unit_test(options_of_an_older_or_newer_program_are_understood_or_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
