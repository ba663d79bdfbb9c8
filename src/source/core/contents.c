#include "source/core/contents.h"

#include <sys/stat.h>

#include "base/vdso.h"
#include "source/core/file.h"

/* A shorter run of zeros is not worth a segment: it is a hole in the file, or compresses to nothing. */
#define LONG_GAP_BYTES (4 * MIB)
#define SURVEY_PAGES 16384
/* Keeps our memory flat. Beyond it, pages that go away pass for untouched ones. */
#define MOST_TOUCHED_RUNS 1000000

void contents_free(struct contents *contents)
{
    closep(&contents->file_fd);
    vector_free(&contents->touched);
}

static bool extend(range_vector *ranges, struct range range, uint64_t gap_bytes)
{
    if (range.start >= range.end)
        return true;
    if (!ranges->count || range.start - ranges->items[ranges->count - 1].end > gap_bytes)
        return ranges->count < SNAPSHOT_MAX_MAPPINGS && VECTOR_PUSH(ranges, range);
    ranges->items[ranges->count - 1].end = range.end;
    return true;
}

static bool add_zeros(struct survey *survey, struct range range)
{
    return extend(&survey->known, range, 0);
}

static bool add_data(struct survey *survey, struct range range)
{
    if (range.start >= range.end)
        return true;
    if (!add_zeros(survey, range))
        return false;
    const uint64_t known_bytes = range.start - survey->known.items[survey->known.count - 1].start;
    return extend(&survey->data, range, MIN(known_bytes, LONG_GAP_BYTES));
}

/* Adds a range whose bytes lie in a file from offset on, where holes need not be read. */
static bool add_from_file(struct survey *survey, struct range range, int fd, uint64_t offset)
{
    const uint64_t shift = range.start - offset;
    while (range.end - range.start > LONG_GAP_BYTES) {
        const off_t data = lseek(fd, (off_t)(range.start - shift), SEEK_DATA);
        if (data < 0 && errno == ENXIO)
            return add_zeros(survey, range);
        const off_t hole = data < 0 ? -1 : lseek(fd, data, SEEK_HOLE);
        if (hole <= data)
            break;
        const struct range run = {MIN(data + shift, range.end), MIN(hole + shift, range.end)};
        if (!add_zeros(survey, (struct range){range.start, run.start}) || !add_data(survey, run))
            return false;
        range.start = run.end;
    }
    return add_data(survey, range);
}

static bool survey_core(const struct core *core, struct range range, struct survey *survey)
{
    for (size_t i = core_load_index(core, range.start);
         i < core->loads.count && core->loads.items[i].start < range.end; i++) {
        const struct program_header *load = &core->loads.items[i];
        const uint64_t start = MAX(range.start, load->start);
        const struct range held = {start, MIN(range.end, load->start + core_held_bytes(core, load))};
        const struct range rest = {MAX(start, load->start + load->file_bytes),
                                   MIN(range.end, load->start + load->memory_bytes)};
        const uint64_t offset = core->input.base + load->offset + (start - load->start);
        if (held.start < held.end &&
            !(core->input.stream ? add_data(survey, held)
                                 : add_from_file(survey, held, core->input.fd, offset)))
            return false;
        if (core->is_saved && !add_zeros(survey, rest))
            return false;
    }
    return true;
}

static void turn_to(struct contents *contents, const struct mapping *mapping)
{
    if (mapping == contents->mapping)
        return;
    closep(&contents->file_fd);
    contents->mapping = mapping;
    contents->file_fd = -1;
    contents->has_tried_file = false;
}

/* Shared memory has a file too, with pages that only other processes have touched. */
static bool has_file(const struct mapping *mapping)
{
    const bool is_private_zero =
        strcmp(mapping->name, "/dev/zero") == 0 && !(mapping->flags & MAPPING_SHARED);
    return mapping->inode && !is_private_zero;
}

static bool is_vdso(const struct mapping *mapping)
{
    return strcmp(mapping->name, "[vdso]") == 0;
}

static int file_of(struct contents *contents)
{
    struct reader *reader = contents->snapshot->reader;
    const struct mapping *mapping = contents->mapping;
    if (TAKE_AND_SET(contents->has_tried_file, true))
        return contents->file_fd;
    contents->file_fd = reader->ops->open_mapping(reader, mapping);
    if (contents->file_fd >= 0 || !mapping_has_file(mapping) || (mapping->flags & MAPPING_DELETED))
        return contents->file_fd;
    CLEANUP(closep) int fd = reader->ops->open_path(reader, mapping->name);
    struct stat status;
    if (fd >= 0 && fstat(fd, &status) == 0 && status.st_ino == mapping->inode)
        contents->file_fd = TAKE_FD(fd);
    return contents->file_fd;
}

/* Steps through a range of the current mapping in runs of pages that were touched, or not. */
struct runs {
    struct range rest;
    uint64_t first_page; /* the address that touched starts at */
    size_t page_count;
    bool touched[SURVEY_PAGES];
};

static bool next_run(struct contents *contents, struct runs *runs, struct range *run, bool *is_touched)
{
    const uint64_t page_bytes = contents->snapshot->page_bytes;
    if (runs->rest.start >= runs->rest.end)
        return false;
    size_t index = (runs->rest.start - runs->first_page) / page_bytes;
    if (index >= runs->page_count) {
        index = 0;
        runs->first_page = align_down(runs->rest.start, page_bytes);
        runs->page_count = MIN((runs->rest.end - 1 - runs->first_page) / page_bytes + 1, SURVEY_PAGES);
        if (!contents->find_touched(contents->snapshot, runs->first_page, runs->page_count, runs->touched))
            memset(runs->touched, true, runs->page_count);
    }
    *is_touched = runs->touched[index];
    const bool *other = memchr(runs->touched + index, !*is_touched, runs->page_count - index);
    const size_t end = other ? (size_t)(other - runs->touched) : runs->page_count;
    *run = (struct range){runs->rest.start, MIN(runs->first_page + end * page_bytes, runs->rest.end)};
    runs->rest.start = run->end;
    return true;
}

static uint64_t file_offset(const struct contents *contents, uint64_t addr)
{
    return contents->mapping->offset + (addr - contents->mapping->start);
}

static bool survey_mapping(struct contents *contents, struct range range, struct survey *survey)
{
    struct runs runs = {.rest = range};
    struct range run;
    for (bool is_touched, is_ok = true; next_run(contents, &runs, &run, &is_touched);) {
        if (is_touched || is_vdso(contents->mapping))
            is_ok = add_data(survey, run);
        else if (!has_file(contents->mapping))
            is_ok = add_zeros(survey, run);
        else if (file_of(contents) >= 0)
            is_ok = add_from_file(survey, run, contents->file_fd, file_offset(contents, run.start));
        else
            contents->absent_bytes += run.end - run.start;
        if (is_ok && is_touched && !has_file(contents->mapping) &&
            contents->touched.count < MOST_TOUCHED_RUNS)
            is_ok = extend(&contents->touched, run, 0);
        if (!is_ok)
            return false;
    }
    return true;
}

bool contents_survey(struct contents *contents, struct range range, struct survey *survey)
{
    const struct snapshot *snapshot = contents->snapshot;
    if (snapshot->origin != SNAPSHOT_LIVE)
        return survey_core((const struct core *)snapshot->reader, range, survey);
    for (size_t i = snapshot_mapping_index(snapshot, range.start);
         i < snapshot->mappings.count && snapshot->mappings.items[i].start < range.end; i++) {
        const struct mapping *mapping = &snapshot->mappings.items[i];
        turn_to(contents, mapping);
        const struct range part = {MAX(range.start, mapping->start), MIN(range.end, mapping->end)};
        if (!survey_mapping(contents, part, survey))
            return false;
    }
    return true;
}

static void read_memory(struct contents *contents, uint64_t addr, uint8_t *buffer, size_t size)
{
    const uint64_t page_bytes = contents->snapshot->page_bytes;
    for (size_t done = 0; done < size;) {
        done += snapshot_read_fresh(contents->snapshot, addr + done, buffer + done, size - done);
        const size_t lost = MIN(size - done, page_bytes - (addr + done) % page_bytes);
        memset(buffer + done, 0, lost);
        if (lost)
            losses_add(&contents->losses, (struct range){addr + done, addr + done + lost});
        done += lost;
    }
}

/* The kernel says the same of a page that was never touched and of one that has been unmapped. */
static void notice_departures(struct contents *contents, struct range untouched)
{
    for (; contents->next_touched < contents->touched.count; contents->next_touched++) {
        const struct range touched = contents->touched.items[contents->next_touched];
        const struct range gone = {MAX(touched.start, untouched.start), MIN(touched.end, untouched.end)};
        if (gone.start < gone.end)
            losses_add(&contents->losses, gone);
        if (touched.end > untouched.end)
            break;
    }
}

/* Gives untouched pages from elsewhere than the target. False if there is no other source. */
static bool read_untouched(struct contents *contents, uint64_t addr, uint8_t *buffer, size_t size)
{
    const struct mapping *mapping = contents->mapping;
    if (is_vdso(mapping))
        return contents->snapshot->arch == arch_host() && vdso_read_own(addr - mapping->start, buffer, size);
    if (has_file(mapping) && file_of(contents) < 0)
        return false;
    const size_t got =
        has_file(mapping) ? file_read_at(contents->file_fd, buffer, size, file_offset(contents, addr)) : 0;
    memset(buffer + got, 0, size - got);
    return true;
}

void contents_read(struct contents *contents, uint64_t addr, uint8_t *buffer, size_t size)
{
    const struct mapping *mapping = snapshot_find_mapping(contents->snapshot, addr);
    if (contents->snapshot->origin != SNAPSHOT_LIVE || !mapping) {
        read_memory(contents, addr, buffer, size);
        return;
    }
    turn_to(contents, mapping);
    struct runs runs = {.rest = {addr, addr + size}};
    struct range run;
    for (bool is_touched; next_run(contents, &runs, &run, &is_touched);) {
        uint8_t *bytes = buffer + (run.start - addr);
        if (is_touched || !read_untouched(contents, run.start, bytes, run.end - run.start))
            read_memory(contents, run.start, bytes, run.end - run.start);
        else
            notice_departures(contents, run);
    }
}
