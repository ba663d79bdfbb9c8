/* Each held thread has a tracer thread of its own, since a tracer's exit is the only way to let go of a
 * thread that has not stopped. It also keeps us out of the deadlock where execve waits for a tracer to
 * release a dead thread while that tracer waits for execve to attach to another.
 *
 * Nothing here waits for a child. That leaves alone the exit status of a target that is the caller's child,
 * and has the kernel deliver a signal that a held thread was about to take if we are killed. */
#include "source/live/tracer.h"

#include <sched.h>
#include <semaphore.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>

#include "arch/host.h"
#include "base/clock.h"
#include "base/worker.h"
#include "source/live/calls.h"
#include "source/live/copy.h"

#define SPIN_NS (30 * NS_PER_US)
#define SHORTEST_NAP_NS (10 * NS_PER_US)
/* A thread that has blocked without stopping is in a sleep that we cannot end. */
#define BLOCKED_PATIENCE_NS (20 * NS_PER_MS)
/* For how long a thread is held for the sake of others. */
#define LONGEST_HOLD_NS (50 * NS_PER_MS)

/* The steps that tracers take together when threads are to be held at one instant. */
struct party {
    sem_t ready, go, settled, release;
};

struct tracer {
    const struct capture *capture;
    pthread_t id;
    pid_t own_tid;
    sem_t work, done;
    bool is_attached; /* to a thread that it cannot let go of but by its own exit */
    struct tracer *next;

    struct hold *hold;   /* NULL tells it to end */
    struct party *party; /* or NULL */
    struct task_position before;
    uint64_t stopped_ns; /* no later than when the thread stopped */
    int signal;          /* that it was about to take */
    bool is_group_stop;  /* by SIGSTOP or the like, which is not ours to hide */
};

static void wait_for(sem_t *step, size_t count)
{
    while (count--)
        TEMP_FAILURE_RETRY(sem_wait(step));
}

static void allow(sem_t *step, size_t count)
{
    while (count--)
        sem_post(step);
}

static bool may_interrupt(struct tracer *tracer)
{
    /* Once attached, this read also proves that the id still names the same thread. */
    if (!task_read_position(&capture_of(tracer->hold->thread)->task, &tracer->before))
        return false;
    if (tracer->before.is_running)
        return tracer->hold->mode & HOLD_IF_RUNNING;
    return (tracer->hold->mode & HOLD_IF_BLOCKED) &&
           calls_stop_effect(&tracer->capture->process, &tracer->before.call) <= STOP_IS_HIDEABLE;
}

static bool has_stopped(struct tracer *tracer)
{
    siginfo_t info;
    if (ptrace(PTRACE_GETSIGINFO, tracer->hold->thread->tid, NULL, &info) != 0)
        return false;
    const bool is_event = info.si_code >> 8 == PTRACE_EVENT_STOP;
    tracer->signal = is_event ? 0 : info.si_signo;
    tracer->is_group_stop = is_event && info.si_signo != SIGTRAP;
    return true;
}

static bool await_stop(struct tracer *tracer)
{
    const struct thread *thread = tracer->hold->thread;
    const uint64_t began_ns = tracer->stopped_ns;
    for (;;) {
        const uint64_t now_ns = clock_now_ns(), waited_ns = now_ns - began_ns;
        struct task_position position = {.is_running = true};
        if (waited_ns > NS_PER_MS && !task_read_position(&capture_of(thread)->task, &position))
            return false;
        if (has_stopped(tracer))
            return true;
        tracer->stopped_ns = now_ns;
        if (waited_ns > BLOCKED_PATIENCE_NS &&
            (!position.is_running || now_ns > tracer->capture->deadline_ns))
            return false;
        if (waited_ns > SPIN_NS)
            clock_sleep_until(now_ns + MAX(SHORTEST_NAP_NS, MIN(waited_ns / 64, 10 * SHORTEST_NAP_NS)));
    }
}

/* The thread was about to block when we stopped it, or is in a call that has no timeout to lose. */
static void hide_interruption(const struct tracer *tracer, const struct registers *registers,
                              const struct system_call *call)
{
    const struct arch *arch = tracer->capture->snapshot->arch;
    if (!tracer->is_group_stop && (int32_t)registers->values[arch->syscall_result] == -EINTR &&
        calls_may_be_repeated(arch, call))
        host_repeat_call(tracer->hold->thread->tid, call);
}

static bool read_stopped(const struct tracer *tracer)
{
    const struct arch *arch = tracer->capture->snapshot->arch;
    struct thread *thread = tracer->hold->thread;
    struct registers registers;
    struct system_call call;
    if (!host_read_registers(arch, thread->tid, &registers, &call, &thread->thread_pointer))
        return false;
    const uint64_t sp = registers.values[arch->sp];
    const bool was_blocked = !tracer->before.is_running && tracer->before.sp == sp;
    if (!host_shows_interrupted_call() && was_blocked && tracer->before.pc == registers.values[arch->pc])
        call = tracer->before.call;
    hide_interruption(tracer, &registers, &call);
    copy_stack(tracer->capture, thread, sp, true);
    thread->registers = registers;
    thread->call = was_blocked ? tracer->before.call : call;
    thread->state = tracer->is_group_stop ? 'T' : was_blocked ? 'S' : 'R';
    return true;
}

/* Whether the thread is now stopped. */
static bool stop(struct tracer *tracer)
{
    const pid_t tid = tracer->hold->thread->tid;
    /* Merely being traced lets an ignored signal interrupt a call. */
    if (tracer->hold->thread->state != 'T' && !may_interrupt(tracer))
        return false;
    if (ptrace(PTRACE_SEIZE, tid, NULL, NULL) != 0) {
        tracer->hold->result = errno == ESRCH ? HOLD_MISSED : HOLD_REFUSED;
        return false;
    }
    tracer->is_attached = true;
    /* Attaching to a thread that a signal has stopped is enough to hold it. */
    tracer->stopped_ns = clock_now_ns();
    if (has_stopped(tracer))
        return task_read_position(&capture_of(tracer->hold->thread)->task, &tracer->before);
    if (!may_interrupt(tracer))
        return false;
    tracer->stopped_ns = clock_now_ns();
    return ptrace(PTRACE_INTERRUPT, tid, NULL, NULL) == 0 && await_stop(tracer);
}

static void serve(struct tracer *tracer)
{
    struct hold *hold = tracer->hold;
    if (tracer->party) {
        sem_post(&tracer->party->ready);
        wait_for(&tracer->party->go, 1);
    }
    const bool is_stopped = stop(tracer);
    if (is_stopped && read_stopped(tracer))
        hold->result = HOLD_TAKEN;
    if (tracer->party)
        sem_post(&tracer->party->settled);
    if (!is_stopped)
        return;
    if (tracer->party) {
        const struct timespec limit = clock_timespec(clock_read_ns(CLOCK_REALTIME) + LONGEST_HOLD_NS);
        hold->was_let_go_early = sem_timedwait(&tracer->party->release, &limit) != 0;
    }
    /* The clock is read first because the released thread may take our CPU. */
    hold->thread->pause_ns += clock_now_ns() - tracer->stopped_ns;
    tracer->is_attached =
        ptrace(PTRACE_DETACH, hold->thread->tid, NULL, (void *)(intptr_t)tracer->signal) != 0;
}

static void *run_tracer(void *context)
{
    struct tracer *tracer = context;
    tracer->own_tid = gettid();
    /* Our naps are the target's pause, and so would be the setting up of this thread's heap. */
    prctl(PR_SET_TIMERSLACK, 1, 0, 0, 0);
    void *volatile first_allocation = malloc(1);
    free(first_allocation);
    while (!tracer->is_attached && (wait_for(&tracer->work, 1), tracer->hold)) {
        serve(tracer);
        sem_post(&tracer->done);
    }
    return NULL;
}

static struct tracer *hire(struct capture *capture)
{
    struct tracer *tracer = capture->idle_tracers;
    if (tracer) {
        capture->idle_tracers = tracer->next;
        return tracer;
    }
    if (!(tracer = calloc(1, sizeof *tracer)))
        return NULL;
    tracer->capture = capture;
    sem_init(&tracer->work, 0, 0);
    sem_init(&tracer->done, 0, 0);
    if (worker_start(&tracer->id, run_tracer, tracer) != 0)
        free(TAKE(tracer));
    return tracer;
}

static void dismiss(struct tracer *tracer)
{
    tracer->hold = NULL;
    sem_post(&tracer->work);
    pthread_join(tracer->id, NULL);
    /* The join returns a moment before the kernel detaches what the thread was tracing. */
    const uint64_t deadline_ns = clock_now_ns() + BLOCKED_PATIENCE_NS;
    while (tracer->is_attached && tgkill(getpid(), tracer->own_tid, 0) == 0 && clock_now_ns() < deadline_ns)
        sched_yield();
    free(tracer);
}

void tracer_dismiss_idle(struct capture *capture)
{
    while (capture->idle_tracers)
        dismiss(hire(capture));
}

/* Returns the list of tracers that are at work. */
static struct tracer *assign(struct capture *capture, struct hold *holds, size_t count, struct party *party)
{
    struct tracer *tracers = NULL;
    for (struct hold *hold = holds; hold < holds + count; hold++) {
        hold->result = HOLD_MISSED;
        hold->was_let_go_early = false;
        /* The tracer will need this file, and may not open it while others are held. */
        struct task_position position;
        struct tracer *tracer =
            task_read_position(&capture_of(hold->thread)->task, &position) ? hire(capture) : NULL;
        if (!tracer)
            continue;
        tracer->hold = hold;
        tracer->party = party;
        tracer->next = TAKE_AND_SET(tracers, tracer);
    }
    return tracers;
}

void tracer_take(struct capture *capture, struct hold *holds, size_t count, void (*while_held)(void *context),
                 void *context)
{
    struct party party;
    sem_init(&party.ready, 0, 0);
    sem_init(&party.go, 0, 0);
    sem_init(&party.settled, 0, 0);
    sem_init(&party.release, 0, 0);
    /* Neither Ctrl-Z nor a slow signal handler may keep the target waiting. */
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);

    struct tracer *tracers = assign(capture, holds, count, while_held ? &party : NULL);
    size_t at_work = 0;
    for (struct tracer *tracer = tracers; tracer; tracer = tracer->next, at_work++)
        sem_post(&tracer->work);
    if (while_held) {
        wait_for(&party.ready, at_work);
        allow(&party.go, at_work);
        wait_for(&party.settled, at_work);
        while_held(context);
        allow(&party.release, at_work);
    }
    while (tracers) {
        struct tracer *tracer = TAKE_AND_SET(tracers, tracers->next);
        wait_for(&tracer->done, 1);
        if (tracer->is_attached)
            dismiss(tracer);
        else
            tracer->next = TAKE_AND_SET(capture->idle_tracers, tracer);
    }
    pthread_sigmask(SIG_SETMASK, &before, NULL);
}
