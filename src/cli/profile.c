/* --profile: starting the command, signals, and the exit status. */
#include <errno.h>
#include <spawn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "cli/cli.h"

/* As a shell reports them. */
enum { EXIT_CANNOT_RUN = 126, EXIT_NOT_FOUND = 127, EXIT_SIGNAL_BASE = 128 };

static volatile sig_atomic_t stop_requested;
static volatile sig_atomic_t command_pid;

static void on_signal(int number, siginfo_t *info, __attribute__((unused)) void *context)
{
    stop_requested = 1;
    /* What the terminal sends, it sends to the command too. */
    if (command_pid && info->si_code != SI_KERNEL)
        kill(command_pid, number);
}

static void catch_signals(void)
{
    const struct sigaction action = {.sa_sigaction = on_signal, .sa_flags = SA_SIGINFO | SA_RESTART};
    sigaction(SIGINT, &action, NULL);
    sigaction(SIGTERM, &action, NULL);
}

static enum exit_status sample(const struct request *request, struct snapstack *handle, const pid_t *pids,
                               size_t pid_count, struct destination *destination)
{
    struct snapstack_profile_options options = request->sampling;
    options.stop = &stop_requested;
    options.follow_children = request->command != NULL;
    catch_signals();
    const enum exit_status status = console_report(snapstack_profile(handle, pids, pid_count, &options));
    return status == EXIT_COMPLETE ? destination_write(destination, handle, &request->write) : status;
}

static int profile_command(const struct request *request, struct snapstack *handle,
                           struct destination *destination)
{
    pid_t pid;
    const int failure = posix_spawnp(&pid, request->command[0], NULL, NULL, request->command, environ);
    if (failure) {
        console_say("cannot run %s: %s", request->command[0], strerror(failure));
        return failure == ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_RUN;
    }
    command_pid = pid;
    const enum exit_status status = sample(request, handle, &pid, 1, destination);
    int ending = 0;
    TEMP_FAILURE_RETRY(waitpid(pid, &ending, 0));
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
    const enum exit_status status = sample(request, handle, pids, request->input_count, destination);
    free(pids);
    return status;
}
