/* Which member each tag of a saved snapshot stands for. */
#include "source/core/saved.h"

#define NUMBER(tag, member) FIELD(tag, FIELD_NUMBER, TYPE, member)
#define BELOW(tag, member, limit) FIELD_BELOW(tag, FIELD_NUMBER, TYPE, member, limit)
#define FLAG(tag, member) BELOW(tag, member, 2)
#define STRING(tag, member) FIELD(tag, FIELD_STRING, TYPE, member)
#define WORDS(tag, member) FIELD(tag, FIELD_WORDS, TYPE, member)

/* clang-format off */
#define TYPE struct snapshot
const struct field saved_process_fields[] = {
    NUMBER(3, pid),
    NUMBER(4, inner_pid),
    NUMBER(5, uid),
    STRING(6, name),
    STRING(7, command),
    STRING(8, executable),
    STRING(9, host),
    NUMBER(10, time_ns),
    NUMBER(11, start_time_ns),
    NUMBER(12, page_bytes),
    NUMBER(13, pointer_auth_mask),
    FLAG(14, is_partial),
    WORDS(15, usage),
    BELOW(16, signal.number, 128),
    NUMBER(17, signal.tid),
    FLAG(18, signal.has_info),
    NUMBER(19, signal.code),
    NUMBER(20, signal.address),
    NUMBER(21, signal.sender_pid),
    BELOW(22, crash.signal.number, 128),
    NUMBER(23, crash.signal.tid),
    FLAG(24, crash.signal.has_info),
    NUMBER(25, crash.signal.code),
    NUMBER(26, crash.signal.address),
    NUMBER(27, crash.signal.sender_pid),
    STRING(28, crash.cause),
    STRING(29, crash.message),
    STRING(30, crash.instruction),
    STRING(31, crash.signature),
    BELOW(32, crash.final_signal, 128),
    FLAG(33, crash.has_address),
    NUMBER(34, crash.frame_index),
    {0},
};

#undef TYPE
#define TYPE struct mapping
const struct field saved_mapping_fields[] = {
    NUMBER(3, start),
    NUMBER(4, end),
    NUMBER(5, offset),
    NUMBER(6, device),
    NUMBER(7, inode),
    NUMBER(8, flags),
    STRING(9, name),
    {0},
};

const struct field saved_usage_fields[] = {
    {SAVED_TAG_INNER, FIELD_WORDS, 0, sizeof(struct mapping_usage)},
    {0},
};

#undef TYPE
#define TYPE struct module_info
const struct field saved_module_fields[] = {
    STRING(3, path),
    STRING(4, build_id),
    STRING(5, debug_path),
    BELOW(6, state, MODULE_MISSING + 1),
    {0},
};

#undef TYPE
#define TYPE struct module_span
const struct field saved_span_fields[] = {
    NUMBER(3, start),
    NUMBER(4, end),
    NUMBER(5, bias),
    {0},
};

#undef TYPE
#define TYPE struct location
const struct field saved_location_fields[] = {
    STRING(3, label),
    NUMBER(4, offset),
    NUMBER(5, nameless_start),
    {0},
};

#undef TYPE
#define TYPE struct source_call
const struct field saved_call_fields[] = {
    STRING(3, function),
    STRING(4, raw_name),
    STRING(5, file),
    NUMBER(6, line),
    NUMBER(7, column),
    {0},
};

#undef TYPE
#define TYPE struct frame
const struct field saved_site_fields[] = {
    NUMBER(3, pc),
    BELOW(4, method, FRAME_METHOD_COUNT),
    FLAG(5, pc_is_return_addr),
    FLAG(6, is_signal_trampoline),
    {0},
};

#undef TYPE
#define TYPE struct thread
const struct field saved_thread_fields[] = {
    NUMBER(3, tid),
    NUMBER(4, inner_tid),
    FIELD(5, FIELD_CHARS, TYPE, name),
    BELOW(6, state, 128),
    NUMBER(7, registers.known),
    WORDS(8, registers.values),
    NUMBER(9, stack.derived.known),
    WORDS(10, stack.derived.values),
    FLAG(11, call.present),
    NUMBER(12, call.number),
    BELOW(13, call.known_args, 1 << SYSCALL_ARG_COUNT),
    WORDS(14, call.args),
    NUMBER(15, thread_pointer),
    STRING(16, why_not_taken),
    NUMBER(17, pause_ns),
    NUMBER(18, cpu_time_ns),
    STRING(19, kernel_frames),
    BELOW(20, motion, THREAD_BUSY + 1),
    /* The bits of a double that is neither negative nor absurd. */
    BELOW(21, cpu_share, UINT64_C(0x4090000000000000)),
    BELOW(22, stack.end, STACK_END_COUNT),
    STRING(23, wait.phrase),
    STRING(24, wait.lock),
    NUMBER(25, wait.owner_tid),
    FLAG(26, wait.is_confirmed),
    FLAG(27, wait.is_timed),
    {0},
};
/* clang-format on */
