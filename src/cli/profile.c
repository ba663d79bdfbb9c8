/* --profile: starting the command, signals, and the exit status. */
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "cli/cli.h"

/* As a shell reports them. */
enum { EXIT_CANNOT_RUN = 126, EXIT_NOT_FOUND = 127, EXIT_SIGNAL_BASE = 128 };

/* The kernel's struct sched_attr, which the C library declares only from glibc 2.41. */
struct scheduling {
    uint32_t size, policy;
    uint64_t flags;
    int32_t nice;
    uint32_t priority;
    uint64_t slice_ns, deadline_ns, period_ns;
};

#define SHORTEST_SLICE_NS 100000

static volatile sig_atomic_t stop_requested;
static volatile sig_atomic_t command_pid;

/* The first ones end the run. All are passed on to a command, which is where their sender wants them. */
static const int caught_signals[] = {SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGUSR1, SIGUSR2};
enum { ENDING_SIGNAL_COUNT = 3, CAUGHT_SIGNAL_COUNT = sizeof caught_signals / sizeof *caught_signals };

static void on_signal(int number, siginfo_t *info, __attribute__((unused)) void *context)
{
    const int saved_errno = errno;
    for (size_t i = 0; i < ENDING_SIGNAL_COUNT; i++)
        if (number == caught_signals[i])
            stop_requested = 1;
    /* What the terminal sends, it sends to the command too. */
    if (command_pid && info->si_code != SI_KERNEL && info->si_pid != command_pid)
        kill(command_pid, number);
    errno = saved_errno;
}

static void catch_signals(size_t count)
{
    const struct sigaction action = {.sa_sigaction = on_signal, .sa_flags = SA_SIGINFO | SA_RESTART};
    for (size_t i = 0; i < count; i++) {
        struct sigaction before;
        sigaction(caught_signals[i], NULL, &before);
        const bool is_under_nohup = caught_signals[i] == SIGHUP && before.sa_handler == SIG_IGN;
        if (!is_under_nohup)
            sigaction(caught_signals[i], &action, NULL);
    }
}

/* An idle thread is several times cheaper to check through a descriptor that stays open. */
static void raise_descriptor_limit(void)
{
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) == 0)
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){limit.rlim_max, limit.rlim_max});
}

/* A sampler that wakes together with the target's timers, or gets a CPU only once the target has given it up,
 * sees too little of short bursts of work. From Linux 6.12, a short time slice lets it in at once, at the
 * same priority. */
static void ask_to_wake_on_time(void)
{
    prctl(PR_SET_TIMERSLACK, 1, 0, 0, 0);
    struct scheduling attributes;
    if (syscall(SYS_sched_getattr, 0, &attributes, sizeof attributes, 0) == 0) {
        attributes.slice_ns = SHORTEST_SLICE_NS;
        syscall(SYS_sched_setattr, 0, &attributes, 0);
    }
}

static enum exit_status sample(const struct request *request, struct snapstack *handle, const pid_t *pids,
                               size_t pid_count, struct destination *destination)
{
    struct snapstack_profile_options options = request->sampling;
    options.stop = &stop_requested;
    options.follow_children = request->command != NULL;
    /* A command has started by now, and inherits neither. */
    raise_descriptor_limit();
    ask_to_wake_on_time();
    const enum exit_status status = console_report(snapstack_profile(handle, pids, pid_count, &options));
    return status == EXIT_COMPLETE ? destination_write(destination, handle, &request->write) : status;
}

/* The command gets our signal mask and ignored signals just as we got them, which posix_spawn does not do,
 * and no signal for it is lost while it starts. Returns 0 once it has been executed, or an errno value. */
static int start_command(char *const *command, pid_t *pid)
{
    int failure_pipe[2];
    if (pipe2(failure_pipe, O_CLOEXEC) != 0)
        return errno;
    sigset_t all, inherited_mask;
    sigfillset(&all);
    sigprocmask(SIG_BLOCK, &all, &inherited_mask);
    /* While this one is ignored, the kernel discards exit statuses. */
    const sighandler_t inherited_on_child = signal(SIGCHLD, SIG_DFL);

    *pid = fork();
    if (*pid == 0) {
        signal(SIGCHLD, inherited_on_child);
        sigprocmask(SIG_SETMASK, &inherited_mask, NULL);
        execvp(command[0], command);
        TEMP_FAILURE_RETRY(write(failure_pipe[1], &errno, sizeof errno));
        _exit(EXIT_CANNOT_RUN);
    }
    int failure = *pid < 0 ? errno : 0;
    close(failure_pipe[1]);
    if (read(failure_pipe[0], &failure, sizeof failure) > 0)
        waitpid(*pid, NULL, 0);
    close(failure_pipe[0]);
    if (!failure) {
        command_pid = *pid;
        catch_signals(CAUGHT_SIGNAL_COUNT);
    }
    sigprocmask(SIG_SETMASK, &inherited_mask, NULL);
    return failure;
}

static int profile_command(const struct request *request, struct snapstack *handle,
                           struct destination *destination)
{
    pid_t pid = 0;
    const int failure = start_command(request->command, &pid);
    if (failure) {
        console_say("cannot run %s: %s", request->command[0], strerror(failure));
        return failure == ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_RUN;
    }
    const enum exit_status status = sample(request, handle, &pid, 1, destination);
    int ending = 0;
    if (waitpid(pid, &ending, WNOHANG) == 0) {
        if (!stop_requested && (request->sampling.count || request->sampling.duration_ms))
            console_say("sampling is over; waiting for %s to exit", request->command[0]);
        TEMP_FAILURE_RETRY(waitpid(pid, &ending, 0));
    }
    command_pid = 0;
    if (WIFSIGNALED(ending))
        return EXIT_SIGNAL_BASE + WTERMSIG(ending);
    return WEXITSTATUS(ending) ? WEXITSTATUS(ending) : (int)status;
}

int profile_run(const struct request *request, struct snapstack *handle, struct destination *destination)
{
    if (request->command)
        return profile_command(request, handle, destination);
    pid_t *pids = calloc(request->input_count, sizeof *pids);
    if (!pids) {
        console_say("out of memory");
        return EXIT_NOTHING;
    }
    for (size_t i = 0; i < request->input_count; i++)
        pids[i] = request->inputs[i].pid;
    catch_signals(ENDING_SIGNAL_COUNT);
    const enum exit_status status = sample(request, handle, pids, request->input_count, destination);
    free(pids);
    return status;
}
