/* libdebuginfod is loaded on first use: with libcurl it brings thirty libraries, which take longer to load
 * than a whole run does. */
#include "module/debuginfod.h"

#include <dlfcn.h>
#include <elfutils/debuginfod.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/units.h"

#define LIBRARY "libdebuginfod.so.1"
#define DEFAULT_SILENCE_NS (5 * NS_PER_SECOND)
/* All downloads together get this many times the silence that one is allowed. */
#define TOTAL_PER_SILENCE 60
#define PROGRESS_INTERVAL_NS (100 * NS_PER_MS)

struct debuginfod {
    debuginfod_client *client; /* NULL if there is none to be had */
    uint64_t spent_ns;
    bool is_out_of_time;
};

struct download {
    struct image *image;
    uint64_t silence_ns;
    uint64_t deadline_ns;
    uint64_t heard_ns;
    uint64_t shown_ns;
    long done_bytes;
};

static void *library_function(const char *name)
{
    /* It is never unloaded, since libcurl's own libraries cannot be. */
    void *library = dlopen(LIBRARY, RTLD_LAZY);
    return library ? dlsym(library, name) : NULL;
}
#define LIBRARY_FUNCTION(name) ((__typeof__(name) *)library_function(#name))

static int on_progress(debuginfod_client *client, long done_bytes, long total_bytes)
{
    struct download *download = LIBRARY_FUNCTION(debuginfod_get_user_data)(client);
    struct image_cache *cache = download->image->cache;
    const uint64_t now_ns = clock_now_ns();
    /* Without a total, the first number may merely count the waiting, which keeps it small. */
    const bool counts_bytes = total_bytes > 0 || done_bytes > download->done_bytes + 64;
    if (counts_bytes && done_bytes != download->done_bytes) {
        download->done_bytes = done_bytes;
        download->heard_ns = now_ns;
    }
    if (cache->options.messenger && now_ns - download->shown_ns >= PROGRESS_INTERVAL_NS) {
        download->shown_ns = now_ns;
        message_send(cache->options.messenger, SNAPSTACK_MESSAGE_PROGRESS, "debuginfod: %s: %s%s%s",
                     file_base_name(download->image->info.path), units_bytes(download->done_bytes).text,
                     total_bytes > 0 ? " of " : "", total_bytes > 0 ? units_bytes(total_bytes).text : "");
    }
    if (now_ns > download->deadline_ns || now_ns - download->heard_ns > download->silence_ns)
        cache->debuginfod->is_out_of_time = true;
    return cache->debuginfod->is_out_of_time;
}

static void connect_client(struct debuginfod *debuginfod, struct image *image)
{
    const char *servers = getenv(DEBUGINFOD_URLS_ENV_VAR);
    if (!servers || !servers[0]) {
        image_note(image, "--debuginfod has no server to ask; set DEBUGINFOD_URLS");
        return;
    }
    /* This is the newest of the functions that we use. */
    if (!LIBRARY_FUNCTION(debuginfod_get_user_data)) {
        image_note(image, "--debuginfod needs " LIBRARY "; install libdebuginfod1");
        return;
    }
    debuginfod->client = LIBRARY_FUNCTION(debuginfod_begin)();
    if (debuginfod->client)
        LIBRARY_FUNCTION(debuginfod_set_progressfn)(debuginfod->client, on_progress);
}

static struct debuginfod *usable_debuginfod(struct image *image)
{
    struct image_cache *cache = image->cache;
    if (cache->options.debuginfod && !cache->debuginfod &&
        (cache->debuginfod = calloc(1, sizeof *cache->debuginfod)))
        connect_client(cache->debuginfod, image);
    struct debuginfod *debuginfod = cache->debuginfod;
    return debuginfod && debuginfod->client && !debuginfod->is_out_of_time ? debuginfod : NULL;
}

int debuginfod_fetch(struct image *image, enum debuginfod_kind kind, const char *build_id, const char **path)
{
    struct debuginfod *debuginfod = usable_debuginfod(image);
    if (!debuginfod)
        return -1;
    const struct module_options *options = &image->cache->options;
    const uint64_t start_ns = clock_now_ns();
    const uint64_t silence_ns =
        options->timeout_ms ? MIN(options->timeout_ms, UINT32_MAX / 16) * NS_PER_MS : DEFAULT_SILENCE_NS;
    struct download download = {
        .image = image,
        .silence_ns = silence_ns,
        .deadline_ns = start_ns + TOTAL_PER_SILENCE * silence_ns - debuginfod->spent_ns,
        .heard_ns = start_ns,
    };
    CLEANUP(freep) char *cached_path = NULL;
    LIBRARY_FUNCTION(debuginfod_set_user_data)(debuginfod->client, &download);
    __typeof__(debuginfod_find_debuginfo) *find = kind == DEBUGINFOD_EXECUTABLE
                                                      ? LIBRARY_FUNCTION(debuginfod_find_executable)
                                                      : LIBRARY_FUNCTION(debuginfod_find_debuginfo);
    const int fd = find(debuginfod->client, (const unsigned char *)build_id, 0, &cached_path);

    debuginfod->spent_ns += clock_now_ns() - start_ns;
    if (download.shown_ns)
        message_end_progress(options->messenger);
    if (fd >= 0)
        *path = image_printf(image, "%s", cached_path);
    else if (debuginfod->is_out_of_time)
        image_note(image, "debuginfod ran out of time over %s and was asked no more; raise --timeout",
                   image->info.path);
    else if (fd != -ENOENT)
        image_note(image, "debuginfod failed: %s; check DEBUGINFOD_URLS", strerror(-fd));
    return MAX(fd, -1);
}

void debuginfod_close(struct debuginfod *debuginfod)
{
    if (debuginfod && debuginfod->client)
        LIBRARY_FUNCTION(debuginfod_end)(debuginfod->client);
    free(debuginfod);
}
