/* snapstack: the stacks and memory of live Linux processes, cores and saved snapshots. See snapstack(3).
 *
 * The library never prints, exits, installs a signal handler or reaps the caller's children. A handle
 * belongs to one thread at a time; separate handles are independent. libdw, which it uses, ends the process
 * if one of its own small allocations fails.
 *
 * Structs that the caller allocates begin with their size, so that they can grow: set it to sizeof, and
 * leave at zero each field whose default will do. */
#ifndef SNAPSTACK_H
#define SNAPSTACK_H

#include <signal.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <sys/types.h>

#ifdef __cplusplus
extern "C" {
#endif

#define SNAPSTACK_VERSION "0.1.0"

/* The version of the library in use, which may be later than the header's. */
const char *snapstack_version(void);

enum snapstack_error_code {
    SNAPSTACK_ERR_USAGE = 1,   /* the request makes no sense */
    SNAPSTACK_ERR_NOT_FOUND,   /* no such process or file */
    SNAPSTACK_ERR_PERMISSION,  /* the process or file may not be read */
    SNAPSTACK_ERR_FORMAT,      /* the input is damaged, or not what it should be */
    SNAPSTACK_ERR_UNSUPPORTED, /* a kernel thread, another architecture, a later format */
    SNAPSTACK_ERR_LIMIT,       /* the input is past a stated limit */
    SNAPSTACK_ERR_TIMEOUT,
    SNAPSTACK_ERR_SYSTEM, /* out of memory, descriptors or disk space, and the like */
};

/* Functions that can fail return NULL, or an error that the caller frees. */
struct snapstack_error;
enum snapstack_error_code snapstack_error_code(const struct snapstack_error *error);
/* One line, safe to print, that names the cause and what to do. It lives as long as the error. */
const char *snapstack_error_message(const struct snapstack_error *error);
void snapstack_error_free(struct snapstack_error *error);

enum snapstack_stop {
    SNAPSTACK_STOP_AUTO,  /* stop only running threads, one at a time */
    SNAPSTACK_STOP_ALL,   /* all threads from one instant */
    SNAPSTACK_STOP_NEVER, /* no ptrace */
};

enum snapstack_unwinder {
    SNAPSTACK_UNWINDER_BUILTIN,
    SNAPSTACK_UNWINDER_LIBUNWIND,
    SNAPSTACK_UNWINDER_VERIFY, /* both, and report where they differ */
};

enum snapstack_message {
    SNAPSTACK_MESSAGE_PROGRESS, /* replaces the last one; an empty text ends the series */
    SNAPSTACK_MESSAGE_NOTE,     /* what a format has no place for, or the summary of a saved file */
};

#define SNAPSTACK_DEFAULT_TIMEOUT_MS 5000

/* What to read. Strings are copied. */
struct snapstack_options {
    size_t size;
    enum snapstack_stop stop;
    enum snapstack_unwinder unwinder;
    uint64_t stack_bytes; /* most to copy for one thread; default 16 MiB */
    uint64_t max_frames;  /* most to walk for one thread */
    uint64_t timeout_ms;  /* for reading one live process */
    uint64_t watch_ms;    /* snapstack_watch() will follow, this long after the first look */
    bool one_thread;      /* a pid names that thread alone */
    bool no_source;       /* names only: no lines and no inlined calls */
    bool kernel_frames;
    bool all_modules; /* identify every module, not just those on a stack */
    bool debuginfod;
    bool memory;     /* explain mapping sizes and RSS */
    bool for_saving; /* snapstack_save() will follow */
    bool has_address;
    uint64_t address;           /* say what is there */
    const char *filter;         /* coredump_filter bits, as a number or names */
    const char *since;          /* path of an earlier snapshot or core, to show growth */
    const char *executable;     /* the program that a core came from */
    const char *sysroot;        /* where the target's files are */
    const char *debuginfo_path; /* folders with debug files, separated by colons */
    /* Called on the thread that called the library. The text is one line, safe to print. */
    void (*on_message)(void *context, enum snapstack_message kind, const char *text);
    void *context;
};

/* One report, over any number of processes and cores. */
struct snapstack;

/* options may be NULL. On success the caller releases *ret with snapstack_free(). */
struct snapstack_error *snapstack_new(const struct snapstack_options *options, struct snapstack **ret);
void snapstack_free(struct snapstack *handle);

/* Reads a live process into the report. A thread's id names its process. An input that fails leaves the
 * report as it was. */
struct snapstack_error *snapstack_add_process(struct snapstack *handle, pid_t pid);
/* Reads a core or saved snapshot, plain or compressed. The path "-" is standard input. */
struct snapstack_error *snapstack_add_core(struct snapstack *handle, const char *path);

/* Looks at the live processes again, and marks each thread as unmoved or busy. The handle must have been
 * made with watch_ms. */
struct snapstack_error *snapstack_watch(struct snapstack *handle);

#define SNAPSTACK_MIN_RATE_HZ 0.001
#define SNAPSTACK_MAX_RATE_HZ 1000000

struct snapstack_profile_options {
    size_t size;
    double rate_hz;       /* default 99 */
    uint64_t duration_ms; /* default: until the processes exit */
    uint64_t count;       /* of samples; default: no limit */
    bool cpu_only;        /* charge only threads that are on a CPU */
    bool follow_children;
    const volatile sig_atomic_t *stop; /* the run ends when this is set, as by a signal handler */
};

/* Samples the processes repeatedly, and makes the handle's report a profile. */
struct snapstack_error *snapstack_profile(struct snapstack *handle, const pid_t *pids, size_t pid_count,
                                          const struct snapstack_profile_options *options);

struct snapstack_write_options {
    size_t size;
    const char *format; /* text (default), json, eu-stack, gdb, folded, pprof or html */
    bool color;
    bool no_group;
    bool registers;
    bool raw_names; /* do not demangle */
    /* Columns of the eu-stack format, named after that tool's options. */
    bool show_activation;
    bool show_build_id;
    bool show_debug_name;
    bool show_inlines;
    bool show_module;
    bool show_source;
    bool list_modules;
    bool quiet;
};

/* The format of that name, or the one that a path's ending asks for (".html"). NULL if there is none. */
const char *snapstack_find_format(const char *name_or_ending);

/* Writes the report and flushes out. options may be NULL. */
struct snapstack_error *snapstack_write(struct snapstack *handle,
                                        const struct snapstack_write_options *options, FILE *out);

/* Saves the report's one process as a snapstack(5) file, with zstd if the path ends in ".zst". The path "-"
 * is standard output. The handle must have been made with for_saving. */
struct snapstack_error *snapstack_save(struct snapstack *handle, const char *path);

/* Whether every stack is whole, nothing is missing from the input, and the unwinders agree. */
bool snapstack_is_complete(const struct snapstack *handle);

/* The strings in these two live as long as the handle. They are the target's own bytes, not escaped. */
struct snapstack_thread {
    size_t size;
    pid_t pid;
    pid_t tid;
    const char *name;
    const char *waits_for; /* or NULL */
    const char *end;       /* "complete", or why the stack is not */
    size_t frame_count;
    bool is_deadlocked;
};

struct snapstack_frame {
    size_t size;
    uint64_t pc;
    uint64_t offset;      /* in the module */
    const char *module;   /* a path, or a label such as "[jit]" */
    const char *function; /* or NULL */
    const char *file;     /* or NULL */
    uint32_t line;
    bool is_inlined;
};

/* Threads are numbered from 0 through all processes, and frames from the innermost. These return false,
 * and leave *ret alone, past the last one. */
bool snapstack_get_thread(struct snapstack *handle, size_t thread_index, struct snapstack_thread *ret);
bool snapstack_get_frame(struct snapstack *handle, size_t thread_index, size_t frame_index,
                         struct snapstack_frame *ret);

#ifdef __cplusplus
}
#endif

#endif
