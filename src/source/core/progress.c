#include "source/core/progress.h"

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/units.h"

#define DELAY_NS (500 * NS_PER_MS)
#define INTERVAL_NS (200 * NS_PER_MS)

void progress_show(struct progress *progress, const char *verb, const char *name, uint64_t done_bytes,
                   uint64_t total_bytes)
{
    const uint64_t now_ns = clock_now_ns();
    if (!progress->next_ns)
        progress->next_ns = now_ns + DELAY_NS;
    if (now_ns < progress->next_ns)
        return;
    progress->next_ns = now_ns + INTERVAL_NS;
    progress->is_shown = true;
    const bool has_total = done_bytes <= total_bytes;
    message_send(progress->messenger, SNAPSTACK_MESSAGE_PROGRESS, "%s %s: %s%s%s", verb, name,
                 units_bytes(done_bytes).text, has_total ? " of " : "",
                 has_total ? units_bytes(total_bytes).text : "");
}

void progress_end(struct progress *progress)
{
    if (TAKE_AND_SET(progress->is_shown, false))
        message_end_progress(progress->messenger);
}
