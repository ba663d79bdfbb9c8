#include "source/core/stream.h"

#include <sys/mman.h>
#include <sys/socket.h>
#include <zstd.h>

#include "base/file.h"
#include "base/worker.h"
#include "unit.h"

#define DATA_BYTES (12 * MIB + 123)

struct feed {
    int fd;
    const uint8_t *bytes;
    size_t size;
};

/* Noise, with runs of zeros. More of it than the store keeps in memory unasked. */
static uint8_t *make_data(struct dice *dice)
{
    uint8_t *data = malloc(DATA_BYTES + sizeof(uint64_t));
    for (size_t i = 0; i < DATA_BYTES; i += sizeof(uint64_t))
        memcpy(data + i, &(uint64_t){dice_roll(dice)}, sizeof(uint64_t));
    for (int i = 0; i < 4; i++)
        memset(data + dice_below(dice, DATA_BYTES - 300 * KIB), 0, 300 * KIB);
    return data;
}

static void *send_all(void *context)
{
    const struct feed *feed = context;
    file_write_all(feed->fd, feed->bytes, feed->size);
    close(feed->fd);
    return NULL;
}

static void check_reads(int fd, const uint8_t *data, struct dice *dice)
{
    CLEANUP(snapshot_freep) struct snapshot *snapshot = snapshot_new(SNAPSHOT_CORE);
    struct stream *stream = stream_new(fd, "input", snapshot, &(struct messenger){0});
    static uint8_t buffer[200 * KIB];
    assert_int_equal(stream_read(stream, 0, buffer, 64), 64);
    range_vector wanted = {0};
    assert_true(VECTOR_PUSH(&wanted, (struct range){MIB, 2 * MIB}));
    assert_int_equal(stream_read_through(stream, &wanted, DATA_BYTES), DATA_BYTES);
    for (int i = 0; i < 300; i++) {
        const uint64_t offset = i % 10 ? dice_below(dice, DATA_BYTES) : DATA_BYTES - dice_below(dice, 100);
        const size_t size = dice_below(dice, sizeof buffer), expected = MIN(size, DATA_BYTES - offset);
        assert_int_equal(stream_read(stream, offset, buffer, size), expected);
        assert_int_equal(memcmp(buffer, data + offset, expected), 0);
    }
    assert_null(stream_fault(stream));
    assert_int_equal(snapshot->notes.count, 0);
    stream_free(stream);
}

TEST(a_compressed_file_gives_any_bytes_in_any_order)
{
    struct dice dice = {{1, 2, 3}};
    CLEANUP(freep) uint8_t *data = make_data(&dice);
    CLEANUP(freep) uint8_t *packed = malloc(ZSTD_compressBound(DATA_BYTES));
    const size_t size = ZSTD_compress(packed, ZSTD_compressBound(DATA_BYTES), data, DATA_BYTES, 1);
    CLEANUP(closep) const int fd = memfd_create("packed", MFD_CLOEXEC);
    assert_int_equal(pwrite(fd, packed, size, 0), size);
    check_reads(fd, data, &dice);
}

TEST(a_socket_gives_any_bytes_in_any_order)
{
    struct dice dice = {{4, 5, 6}};
    CLEANUP(freep) uint8_t *data = make_data(&dice);
    int ends[2];
    assert_int_equal(socketpair(AF_UNIX, SOCK_STREAM, 0, ends), 0);
    struct feed feed = {ends[1], data, DATA_BYTES};
    pthread_t sender;
    assert_int_equal(worker_start(&sender, send_all, &feed), 0);
    check_reads(ends[0], data, &dice);
    pthread_join(sender, NULL);
    close(ends[0]);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_compressed_file_gives_any_bytes_in_any_order),
        cmocka_unit_test(a_socket_gives_any_bytes_in_any_order),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
