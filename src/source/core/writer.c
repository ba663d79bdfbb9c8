/* Writes a snapshot as an ELF core, a block at a time. */
#include <sys/mman.h>
#include <sys/stat.h>

#include "source/core/core.h"
#include "source/core/outfile.h"
#include "source/core/plan.h"
#include "source/core/preamble.h"
#include "source/core/progress.h"

#define HOLE_BYTES (4 * KIB)

struct writer {
    struct outfile *outfile;
    struct contents contents;
    struct plan plan;
    size_t next_copy;
    uint8_t *block;
    struct progress progress;
    uint64_t offset;
};

/* Stack copies stand in for the memory under them, which is not read. */
static void fill_block(struct writer *writer, uint64_t addr, size_t size)
{
    for (size_t done = 0, part; done < size; done += part) {
        const struct region *copy = writer->next_copy < writer->plan.copies.count
                                        ? &writer->plan.copies.items[writer->next_copy]
                                        : NULL;
        if (copy && copy->start <= addr + done) {
            const size_t skip = addr + done - copy->start;
            part = MIN(size - done, copy->size - skip);
            memcpy(writer->block + done, copy->bytes + skip, part);
            writer->next_copy += skip + part == copy->size;
        } else {
            part = copy ? MIN(size - done, copy->start - (addr + done)) : size - done;
            contents_read(&writer->contents, addr + done, writer->block + done, part);
        }
    }
}

static struct snapstack_error *write_block(struct writer *writer, size_t size)
{
    for (size_t start = 0, end = 0; start < size; start = end) {
        bool is_zero = false;
        while (end < size) {
            const size_t part = MIN(size - end, HOLE_BYTES - (writer->offset + end) % HOLE_BYTES);
            const bool is_hole = part == HOLE_BYTES && range_is_zero(writer->block + end, part);
            if (end > start && is_hole != is_zero)
                break;
            is_zero = is_hole;
            end += part;
        }
        TRY(is_zero ? outfile_write_zeros(writer->outfile, end - start)
                    : outfile_write(writer->outfile, writer->block + start, end - start));
    }
    writer->offset += size;
    return NULL;
}

static struct snapstack_error *write_loads(struct writer *writer, const char *path)
{
    const segment_vector *loads = &writer->plan.loads;
    const struct program_header *last = loads->count ? &loads->items[loads->count - 1] : NULL;
    VECTOR_FOR_EACH (load, loads) {
        TRY(outfile_write_zeros(writer->outfile, load->offset - writer->offset));
        writer->offset = load->offset;
        for (uint64_t done = 0, size; done < load->file_bytes; done += size) {
            size = MIN(load->file_bytes - done, CONTENTS_BLOCK_BYTES - (load->start + done) % HOLE_BYTES);
            fill_block(writer, load->start + done, size);
            TRY(write_block(writer, size));
            progress_show(&writer->progress, "saving", path, writer->offset, last->offset + last->file_bytes);
        }
    }
    return NULL;
}

static struct snapstack_error *write_losses(struct writer *writer, const struct core_save_options *options)
{
    struct contents *contents = &writer->contents;
    contents->losses.has_process_changed =
        options->has_process_changed && options->has_process_changed(contents->snapshot);
    CLEANUP(packer_free) struct packer segment = {0};
    losses_pack(&contents->losses, &segment);
    return segment.has_failed ? error_no_memory()
                              : outfile_write(writer->outfile, segment.bytes.items, segment.bytes.count);
}

static struct snapstack_error *write_file(struct writer *writer, const char *path,
                                          const struct core_save_options *options)
{
    TRY(outfile_open(path, &writer->outfile));
    if (!writer->block || !plan_make(&writer->plan, &writer->contents, options->filter))
        return error_no_memory();
    CLEANUP(packer_free) struct packer preamble = {0};
    TRY(preamble_pack(writer->contents.snapshot, &writer->plan.loads, &preamble));
    TRY(outfile_write(writer->outfile, preamble.bytes.items, preamble.bytes.count));
    writer->offset = preamble.bytes.count;
    TRY(write_loads(writer, path));
    return write_losses(writer, options);
}

static bool is_own_input(const struct snapshot *snapshot, const char *path)
{
    struct stat input, output;
    return snapshot->origin != SNAPSHOT_LIVE && strcmp(path, "-") != 0 && stat(path, &output) == 0 &&
           fstat(((const struct core *)snapshot->reader)->input.fd, &input) == 0 &&
           input.st_dev == output.st_dev && input.st_ino == output.st_ino;
}

struct snapstack_error *core_save(struct snapshot *snapshot, const char *path,
                                  const struct core_save_options *options, struct core_save_summary *ret)
{
    if (is_own_input(snapshot, path))
        return error_new(SNAPSTACK_ERR_USAGE,
                         "%s is the core being read, and would be lost: save under another name", path);
    struct writer writer = {
        .contents = contents_of(snapshot, options->find_touched),
        .block = malloc(CONTENTS_BLOCK_BYTES),
        .progress = {.messenger = options->messenger},
    };
    struct snapstack_error *error = write_file(&writer, path, options);
    if (!error)
        error = outfile_commit(writer.outfile, &ret->stored_bytes);
    ret->absent_bytes = writer.contents.absent_bytes;
    ret->lost_bytes = writer.contents.losses.lost_bytes;
    ret->has_process_changed = writer.contents.losses.has_process_changed;
    progress_end(&writer.progress);
    outfile_free(writer.outfile);
    plan_free(&writer.plan);
    contents_free(&writer.contents);
    free(writer.block);
    return error;
}

struct snapstack_error *core_of_registers(const struct snapshot *snapshot, int *ret_fd)
{
    CLEANUP(packer_free) struct packer core = {0};
    TRY(preamble_pack_registers(snapshot, &core));
    CLEANUP(closep) int fd = memfd_create("snapstack", MFD_CLOEXEC);
    if (fd < 0 || !file_write_all(fd, core.bytes.items, core.bytes.count))
        return error_errno(errno, "cannot make a core in memory");
    *ret_fd = TAKE_FD(fd);
    return NULL;
}
