/* Changes once, as soon as it is looked at.
 * usage: startled swap FIRST SECOND   when its mappings have been read, starts a thread and changes libraries
 *        startled load - SECOND        the same, with no library at first
 *        startled late FIRST SECOND    changes them when the first has been opened
 *        startled exit                when its file has been opened, exits */
#include <dlfcn.h>
#include <sys/inotify.h>

#include "program.h"

static int watcher;

static void watch(const char *path, uint32_t events)
{
    if (inotify_add_watch(watcher, path, events) < 0)
        abort();
}

FRAME void await_look(__attribute__((unused)) long unused)
{
    char events[1024];
    say_ready();
    if (read(watcher, events, sizeof events) <= 0)
        abort();
    NO_TAIL_CALL();
}

static const char *late_path;

FRAME void await_opening(long unused)
{
    watch(late_path, IN_OPEN);
    await_look(unused);
    /* Time for the walk to read the library's code. */
    usleep(1000);
    NO_TAIL_CALL();
}

FRAME void spin(__attribute__((unused)) long unused)
{
    while (keep_going)
        ;
}

FRAME void *latecomer(void *unused)
{
    while (keep_going)
        pause();
    return unused;
}

FRAME void work_in(const char *path, void (*work)(long))
{
    void *library = dlopen(path, RTLD_NOW);
    void (*entry)(void (*)(long), long) = library ? dlsym(library, "plugin_entry") : NULL;
    if (!entry)
        abort();
    entry(work, 0);
    dlclose(library);
}

int main(int argc, char **argv)
{
    watcher = inotify_init();
    if (argc < 4) {
        watch(argv[0], IN_OPEN);
        await_look(0);
        _exit(0);
    }
    if (strcmp(argv[1], "late") == 0) {
        late_path = argv[2];
        work_in(argv[2], await_opening);
        work_in(argv[3], spin);
    }
    char path[64];
    snprintf(path, sizeof path, "/proc/self/task/%d/maps", getpid());
    watch(path, IN_CLOSE);
    watch("/proc/self/maps", IN_CLOSE);
    if (strcmp(argv[1], "load") == 0)
        await_look(0);
    else
        work_in(argv[2], await_look);
    start_thread(latecomer, NULL);
    work_in(argv[3], spin);
}
