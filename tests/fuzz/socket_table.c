/* A line of /proc/net/tcp and its like. */
#include "source/live/socket.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    struct socket_entry entry;
    socket_parse_entry(cursor_over(bytes, size), &entry);
    return 0;
}
