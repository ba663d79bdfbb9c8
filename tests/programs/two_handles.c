/* two_handles PID CORE: reads both at once in several threads, each with its own handle. */
#include <snapstack.h>

#include "program.h"

enum { THREADS = 4 };

static void *read_both(void *arguments)
{
    char **argv = arguments;
    const char *const formats[] = {"text", "json", "folded", "pprof", "html", "gdb"};
    FILE *out = fopen("/dev/null", "we");
    const struct snapstack_options options = {.size = sizeof options, .memory = true};
    struct snapstack *handle;
    if (snapstack_new(&options, &handle) || snapstack_add_process(handle, atoi(argv[1])) ||
        snapstack_add_core(handle, argv[2]) || !snapstack_is_complete(handle))
        abort();
    for (size_t i = 0; i < sizeof formats / sizeof *formats; i++) {
        const struct snapstack_write_options write = {.size = sizeof write, .format = formats[i]};
        if (snapstack_write(handle, &write, out))
            abort();
    }
    snapstack_free(handle);
    fclose(out);
    return NULL;
}

int main(int argc, char **argv)
{
    pthread_t threads[THREADS];
    if (argc != 3)
        return 2;
    for (int i = 0; i < THREADS; i++)
        threads[i] = start_thread(read_both, argv);
    for (int i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
    return 0;
}
