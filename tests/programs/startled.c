/* Changes once, as soon as it is looked at.
 * usage: startled swap FIRST SECOND   when its mappings have been read, starts a thread and changes libraries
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
    char path[64];
    snprintf(path, sizeof path, "/proc/self/task/%d/maps", getpid());
    watch(path, IN_CLOSE);
    watch("/proc/self/maps", IN_CLOSE);
    work_in(argv[2], await_look);
    start_thread(latecomer, NULL);
    work_in(argv[3], spin);
}
