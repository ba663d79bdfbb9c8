/* Explains a call of abort: by whom, and with what message. */
#include "analysis/crash_cause.h"
#include "analysis/library_frames.h"
#include "symbol/symbol.h"

/* From the system call to abort, and from abort to the function that gave up. */
#define FRAMES_TO_ABORT 6
#define FRAMES_TO_CALLER 8
#define LONGEST_MESSAGE_BYTES 4096

/* glibc keeps what it last printed before aborting, after a 32-bit size, for debuggers to find. */
static const char *read_abort_message(const struct crash_site *site, uint64_t abort_pc)
{
    struct snapshot *snapshot = site->snapshot;
    uint64_t variable, record;
    if (!symbol_address_of(site->symbols, abort_pc, "__abort_msg", &variable) ||
        !snapshot_read_number(snapshot, variable, snapshot->arch->word_bytes, &record) || !record)
        return NULL;
    const char *text = snapshot_read_string(snapshot, record + sizeof(uint32_t), LONGEST_MESSAGE_BYTES);
    size_t length = text ? strlen(text) : 0;
    while (length > 0 && text[length - 1] == '\n')
        length--;
    return length ? arena_strndup(&snapshot->arena, text, length) : NULL;
}

static bool has_caller(const struct crash_site *site, size_t abort_index, const char *const *names)
{
    return library_find_frame(&site->thread->stack, abort_index + 1, FRAMES_TO_CALLER, names) != SIZE_MAX;
}

static bool explain_terminate(const struct crash_site *site, size_t abort_index,
                              struct crash_verdict *verdict)
{
    const struct stack *stack = &site->thread->stack;
    const size_t terminate = library_find_frame(
        stack, abort_index + 1, FRAMES_TO_CALLER,
        NAMES("std::terminate()", "cxa_call_terminate", "gxx_personality_v0", "cxa_throw", "cxa_rethrow"));
    if (terminate == SIZE_MAX)
        return false;
    const bool is_thrown =
        library_find_frame(stack, terminate, FRAMES_TO_CALLER,
                           NAMES("cxa_throw", "cxa_rethrow", "cxa_call_terminate", "gxx_personality_v0",
                                 "clang_call_terminate", "std::rethrow_exception*")) != SIZE_MAX;
    const char *type = NULL;
    const size_t own_frame = library_skip_frames(stack, terminate);
    /* Unless one is being thrown, an exception that the stack points to may have been handled long ago. */
    if (is_thrown)
        crash_find_exception(site, own_frame, &type, &verdict->crash.message);
    verdict->kind = is_thrown ? "exception" : "terminate";
    verdict->crash.cause =
        !is_thrown ? "abort by std::terminate"
        : !type    ? "uncaught C++ exception"
                   : arena_printf(&site->snapshot->arena, "uncaught C++ exception of type %s", type);
    return true;
}

static void explain_check(const struct crash_site *site, size_t abort_index, struct crash_verdict *verdict)
{
    /* Unless the C library called abort, its message is of another thread, or of an abort that was survived.
     */
    const struct stack *stack = &site->thread->stack;
    const bool is_own_call = library_skip_frames(stack, abort_index) == abort_index + 1;
    const char *message =
        is_own_call ? NULL : read_abort_message(site, frame_lookup_addr(&stack->frames.items[abort_index]));
    const char *text = message ? message : "";
    verdict->crash.message = message;
    if (has_caller(site, abort_index, NAMES("assert_fail*", "assert_perror_fail")) ||
        strstr(text, ": Assertion `")) {
        verdict->kind = "assertion";
        verdict->crash.cause = "abort on a failed assertion";
    } else if (strstr(text, "stack smashing")) {
        verdict->kind = "stack-smashing";
        verdict->crash.cause = "abort on a smashed stack";
    } else if (strstr(text, "buffer overflow")) {
        verdict->kind = "buffer-overflow";
        verdict->crash.cause = "abort on a buffer overflow";
    } else if (strstr(text, "alloc") || strstr(text, "free") || strstr(text, "corrupt") ||
               strstr(text, "_chunk")) {
        verdict->kind = "heap";
        verdict->crash.cause = "abort on heap corruption";
    } else {
        verdict->kind = "abort";
        verdict->crash.cause = "abort was called";
    }
}

bool crash_explain_abort(const struct crash_site *site, struct crash_verdict *verdict)
{
    const struct stack *stack = &site->thread->stack;
    const size_t abort_index = library_find_frame(stack, site->frame_index, FRAMES_TO_ABORT, NAMES("abort"));
    if (abort_index == SIZE_MAX || (site->frame_index == 0 && verdict->crash.signal.number != SIGABRT))
        return false;
    verdict->crash.signal.number = SIGABRT;
    if (!explain_terminate(site, abort_index, verdict))
        explain_check(site, abort_index, verdict);
    verdict->crash.frame_index = (uint32_t)library_skip_frames(stack, abort_index);
    return true;
}
