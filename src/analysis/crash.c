/* Finds the event that began a crash, which is not the last signal if a handler came in between. */
#include "analysis/crash.h"

#include "analysis/crash_cause.h"
#include "symbol/symbol.h"

/* A handler that faults can recurse until its stack is full. The first few sites tell the story. */
#define MOST_SITES_TRIED 16

static bool is_fault_signal(int number)
{
    return number == SIGSEGV || number == SIGBUS || number == SIGILL || number == SIGFPE;
}

static bool is_from_outside(const struct snapshot *snapshot)
{
    return crash_was_sent(&snapshot->signal) && snapshot->signal.sender_pid != snapshot->pid &&
           snapshot->signal.sender_pid != snapshot->inner_pid;
}

/* What the signal frame holds where a siginfo would be. has_info is false unless it is a fault's. */
static struct fatal_signal read_siginfo(const struct crash_site *site, uint64_t addr)
{
    const size_t word_bytes = site->snapshot->arch->word_bytes;
    uint8_t bytes[24];
    struct cursor info = cursor_over(bytes, snapshot_read(site->snapshot, addr, bytes, sizeof bytes));
    struct fatal_signal signal = {.number = (int)cursor_u32(&info), .tid = site->thread->tid};
    const uint32_t error = cursor_u32(&info);
    signal.code = (int)cursor_u32(&info);
    cursor_align(&info, word_bytes);
    signal.address = cursor_word(&info, word_bytes);
    const int highest_code = 9;
    signal.has_info = cursor_ok(&info) && is_fault_signal(signal.number) && error == 0 &&
                      ((signal.code > 0 && signal.code <= highest_code) || signal.code == SI_KERNEL);
    return signal;
}

/* Explains the site with no account from the kernel, so that its frames or its instruction are the proof. */
static bool explain_by_evidence(const struct crash_site *site, struct crash_verdict *verdict)
{
    *verdict = (struct crash_verdict){.crash.signal = {site->snapshot->signal.number, site->thread->tid}};
    return (site->frame_index > 0 && crash_explain_abort(site, verdict)) ||
           crash_explain_fault(site, verdict);
}

static bool explain_by_siginfo(const struct crash_site *site, uint64_t addr, struct crash_verdict *verdict)
{
    *verdict = (struct crash_verdict){.crash.signal = read_siginfo(site, addr)};
    return verdict->crash.signal.has_info && crash_explain_fault(site, verdict);
}

/* Mappings do not show that a file was cut. But the frame has the address of the thread's last fault, and if
 * that is the one in a file that the instruction uses, nothing else can have gone wrong. */
static bool explain_by_fault_address(const struct crash_site *site, uint64_t addr,
                                     struct crash_verdict *verdict)
{
    *verdict = (struct crash_verdict){.crash.signal = {SIGBUS, site->thread->tid}};
    uint64_t *address = &verdict->crash.signal.address;
    return snapshot_read_number(site->snapshot, addr, site->snapshot->arch->word_bytes, address) &&
           *address && crash_explain_fault(site, verdict);
}

static bool explain_interrupted(const struct crash_site *site, struct crash_verdict *verdict)
{
    const struct frame *trampoline = &site->thread->stack.frames.items[site->frame_index - 1];
    uint8_t code[ARCH_CODE_BYTES];
    const struct signal_layout *layout =
        arch_signal_layout(site->snapshot->arch,
                           cursor_over(code, symbol_read(site->symbols, trampoline->pc, code, sizeof code)));
    return (layout && layout->siginfo_offset != NO_OFFSET &&
            explain_by_siginfo(site, trampoline->sp + (uint64_t)layout->siginfo_offset, verdict)) ||
           explain_by_evidence(site, verdict) ||
           (layout &&
            explain_by_fault_address(site, trampoline->sp + (uint64_t)layout->fault_address_offset, verdict));
}

/* Looks under the thread's signal handlers, the outermost first. */
static bool find_first_event(struct crash_site *site, struct crash_verdict *verdict)
{
    const struct stack *stack = &site->thread->stack;
    size_t tried = 0;
    for (size_t i = stack->frames.count; i > 1 && tried < MOST_SITES_TRIED; i--) {
        if (!stack->frames.items[i - 2].is_signal_trampoline)
            continue;
        tried++;
        site->frame_index = i - 1;
        if (explain_interrupted(site, verdict))
            return true;
    }
    site->frame_index = 0;
    return false;
}

/* A handler that calls kill() may end the process through another thread. */
static bool find_in_other_threads(struct crash_site *site, struct crash_verdict *verdict)
{
    VECTOR_FOR_EACH (thread, &site->snapshot->threads) {
        struct crash_site other = *site;
        other.thread = *thread;
        if (*thread != site->thread && find_first_event(&other, verdict)) {
            *site = other;
            return true;
        }
    }
    return false;
}

/* A signal that its own handler raises is blocked until the handler returns. It then hits the thread at the
 * instruction that faulted, with no trace of the handler on the stack. */
static bool explain_after_handler(const struct crash_site *site, struct crash_verdict *verdict)
{
    return is_fault_signal(site->snapshot->signal.number) && explain_by_evidence(site, verdict);
}

static void explain_by_signal(const struct crash_site *site, struct crash_verdict *verdict)
{
    static const char *const causes[] = {
        [SIGTRAP] = "a breakpoint or trap instruction",
        [SIGXCPU] = "the CPU time limit was reached",
        [SIGSYS] = "a system call that seccomp forbids",
        [SIGQUIT] = "the terminal's quit key",
    };
    struct snapshot *snapshot = site->snapshot;
    const struct fatal_signal *signal = &snapshot->signal;
    struct crash *crash = &verdict->crash;
    if (is_from_outside(snapshot)) {
        verdict->kind = "sent";
        crash->cause = signal->sender_pid ? arena_printf(&snapshot->arena, "sent by another process, pid %d",
                                                         signal->sender_pid)
                                          : "sent by another process, outside its PID namespace";
    } else if (signal->number == SIGXFSZ && crash_was_sent(signal)) {
        /* The kernel sends this one in the process's own name. */
        crash->cause = "the file size limit was reached";
    } else if (crash_was_sent(signal)) {
        verdict->kind = "raised";
        crash->cause = "raised by the process itself";
    } else if (signal->has_info && signal->code > 0 && (size_t)signal->number < ARRAY_COUNT(causes)) {
        crash->cause = causes[signal->number];
    }
}

static void explain(struct crash_site *site, struct crash_verdict *verdict)
{
    const struct fatal_signal *last = &site->snapshot->signal;
    const bool is_own = !is_from_outside(site->snapshot), was_raised = is_own && crash_was_sent(last);
    if (is_own && (find_first_event(site, verdict) ||
                   (was_raised && last->code == SI_USER && find_in_other_threads(site, verdict)) ||
                   (was_raised && explain_after_handler(site, verdict)))) {
        verdict->crash.final_signal = last->number;
        return;
    }
    *verdict = (struct crash_verdict){.crash.signal = *last};
    if (is_own && crash_explain_abort(site, verdict))
        return;
    if (is_fault_signal(last->number) && (!last->has_info || last->code > 0) &&
        crash_explain_fault(site, verdict))
        return;
    explain_by_signal(site, verdict);
}

void crash_examine(struct snapshot *snapshot, struct unwinder *unwinder, struct symbol_scope *symbols)
{
    /* A debugger's core of a process that it had stopped is no crash. */
    if (!fatal_signal_name(snapshot->signal.number))
        return;
    struct crash_site site = {snapshot, unwinder, symbols,
                              snapshot_find_thread(snapshot, snapshot->signal.tid)};
    struct crash_verdict verdict = {.crash.signal = snapshot->signal};
    if (site.thread) {
        explain(&site, &verdict);
        verdict.crash.signature = crash_signature(&site, &verdict);
    }
    snapshot->crash = verdict.crash;
}

const struct frame *crash_frame(const struct snapshot *snapshot)
{
    const struct thread *thread = snapshot_find_thread(snapshot, snapshot->crash.signal.tid);
    if (!thread || snapshot->crash.frame_index >= thread->stack.frames.count)
        return NULL;
    return &thread->stack.frames.items[snapshot->crash.frame_index];
}
