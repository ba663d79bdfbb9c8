#include "symbol/symbolizer.h"

#include "base/file.h"
#include "symbol/debug_info.h"
#include "symbol/demangle.h"

/* Less than this inflates in the time that a thread takes to start. */
#define PARALLEL_BYTES (128 * KIB)

struct pin_key {
    struct image *image;
    uint64_t offset;
    uint64_t back;
};

struct pin {
    struct location location;
    struct source_call function;
};

/* The work that waits for one image. */
struct image_work {
    VECTOR(struct debug_query) pending; /* each with its pin as the context */
    size_t planned_count;               /* how many there were when inflation was last planned */
    bool awaits_inflation;
    struct debug_info *debug_info;
};

struct symbolizer {
    bool with_source;
    struct arena arena;
    struct table pins;      /* by struct pin_key */
    struct table generated; /* pins, by all that they say */
    struct table images;    /* struct image_work, by the image's address */
    struct table demangled; /* by the raw name's address */

    debug_need_vector needs; /* sections that are being inflated */
    struct crew *crew;
    struct crew_jobs inflation;
};

struct symbolizer *symbolizer_new(struct crew *crew, bool with_source)
{
    struct symbolizer *symbolizer = calloc(1, sizeof *symbolizer);
    if (symbolizer)
        *symbolizer = (struct symbolizer){.with_source = with_source, .crew = crew};
    return symbolizer;
}

void symbolizer_free(struct symbolizer *symbolizer)
{
    if (!symbolizer)
        return;
    crew_finish(symbolizer->crew, &symbolizer->inflation);
    vector_free(&symbolizer->needs);
    TABLE_FOR_EACH (struct image_work, work, &symbolizer->images) {
        vector_free(&work->pending);
        debug_info_free(work->debug_info);
    }
    table_free(&symbolizer->images);
    table_free(&symbolizer->pins);
    table_free(&symbolizer->generated);
    table_free(&symbolizer->demangled);
    arena_free(&symbolizer->arena);
    free(symbolizer);
}

const char *symbolizer_demangle(struct symbolizer *symbolizer, const char *raw_name)
{
    const char **name = table_intern(&symbolizer->demangled, &raw_name, sizeof raw_name, sizeof *name, NULL);
    if (name && !*name)
        *name = demangle_name(&symbolizer->arena, raw_name);
    return name ? *name : raw_name;
}

static void start_pin(struct pin *pin, const struct module_info *module, const char *label, uint64_t offset)
{
    pin->location = (struct location){
        .module = module,
        .label = label,
        .offset = offset,
        .calls = &pin->function,
        .call_count = 1,
    };
}

static size_t read_go_data(void *image, uint64_t addr, void *buffer, size_t size)
{
    return image_read(image, addr, buffer, size);
}

/* Go's own table has the names that its users know, and lines even in a stripped program. */
static bool resolve_go(struct symbolizer *symbolizer, struct image *image, uint64_t addr, struct pin *pin)
{
    const struct pclntab *table = image_go_table(image);
    struct go_function function;
    if (!table || !pclntab_find(table, addr, &function))
        return false;
    pin->function.function = pin->function.raw_name = function.name;
    if (!symbolizer->with_source)
        return true;
    struct go_call found[GO_MOST_CALLS];
    const struct go_data_reader reader = {.read = read_go_data, .context = image};
    const size_t count = pclntab_calls(table, &function, addr, &reader, found);
    struct source_call *calls = count ? ARENA_ARRAY(&symbolizer->arena, struct source_call, count) : NULL;
    if (!calls)
        return true;
    for (size_t i = 0; i < count; i++)
        calls[i] = (struct source_call){found[i].name, found[i].name, found[i].file, found[i].line};
    pin->location.calls = calls;
    pin->location.call_count = count;
    return true;
}

const struct location *symbolizer_pin(struct symbolizer *symbolizer, struct image *image, uint64_t offset,
                                      uint64_t back)
{
    const struct pin_key key = {.image = image, .offset = offset, .back = back};
    bool is_new;
    struct pin *pin = table_intern(&symbolizer->pins, &key, sizeof key, sizeof *pin, &is_new);
    if (!pin || !is_new)
        return pin ? &pin->location : NULL;
    start_pin(pin, &image->info, image->info.path, offset);
    /* The name is taken now: by the end of a profile the process may be gone, and the file overwritten. */
    if (resolve_go(symbolizer, image, offset - back, pin))
        return &pin->location;
    struct symtab_match symbol;
    if (image_symbol_at(image, offset - back, &symbol)) {
        pin->function.raw_name = symbol.name;
        pin->function.function = symbolizer_demangle(symbolizer, symbol.name);
    } else {
        pin->location.nameless_start = image_function_start(image, offset - back);
    }
    if (!symbolizer->with_source || !image_dwarf(image)->dwarf || !image_dwarf(image)->sections[DEBUG_INFO])
        return &pin->location;
    struct image_work *work = table_intern(&symbolizer->images, &image, sizeof image, sizeof *work, NULL);
    const struct debug_query query = {
        .addr = offset - back, .wants_name = !pin->function.raw_name, .context = pin};
    return work && VECTOR_PUSH(&work->pending, query) ? &pin->location : NULL;
}

const struct location *symbolizer_pin_generated(struct symbolizer *symbolizer, const char *label, uint64_t pc,
                                                const struct jit_symbol *symbol)
{
    const bool has_source = symbolizer->with_source && symbol && symbol->file;
    const char *texts[] = {label, symbol ? symbol->name : "", has_source ? symbol->file : ""};
    const uint64_t numbers[] = {pc, has_source ? symbol->line : 0};
    CLEANUP(vector_free) byte_vector key = {0};
    size_t starts[ARRAY_COUNT(texts)];
    if (!bytes_append(&key, numbers, sizeof numbers))
        return NULL;
    for (size_t i = 0; i < ARRAY_COUNT(texts); i++) {
        starts[i] = key.count;
        if (!bytes_append_string(&key, texts[i]))
            return NULL;
    }
    bool is_new;
    struct pin *pin = table_intern(&symbolizer->generated, key.items, key.count, sizeof *pin, &is_new);
    if (!pin || !is_new)
        return pin ? &pin->location : NULL;
    const char *copy = table_key(pin);
    start_pin(pin, NULL, copy + starts[0], pc);
    if (texts[1][0]) {
        pin->function.raw_name = copy + starts[1];
        pin->function.function =
            texts[1][0] == '_' ? symbolizer_demangle(symbolizer, copy + starts[1]) : copy + starts[1];
    }
    if (has_source) {
        pin->function.file = copy + starts[2];
        pin->function.line = symbol->line;
    }
    return &pin->location;
}

static int compare_needs(const void *left, const void *right)
{
    const struct debug_need *a = left, *b = right;
    return compare_u64(b->size, a->size);
}

static void inflate_need(void *needs, size_t index)
{
    const struct debug_need *need = (const struct debug_need *)needs + index;
    section_read(need->section, 0, need->size);
}

/* The largest first, since it decides when all are done. Whatever is left out is inflated on first use. */
static void begin_inflation(struct symbolizer *symbolizer)
{
    debug_need_vector *needs = &symbolizer->needs;
    VECTOR_SORT(needs, compare_needs);
    const bool is_parallel = needs->count > 0 && needs->items[0].size >= PARALLEL_BYTES;
    symbolizer->inflation = (struct crew_jobs){inflate_need, needs->items, is_parallel ? needs->count : 0};
    if (is_parallel)
        crew_begin(symbolizer->crew, &symbolizer->inflation);
}

static void take_answer(struct symbolizer *symbolizer, const struct debug_query *query)
{
    struct pin *pin = query->context;
    if (query->call_count == 0)
        return;
    /* The symbol's name stays, so that a function is called the same with and without source. */
    if (!query->wants_name)
        query->calls[query->call_count - 1].raw_name = pin->function.raw_name;
    for (struct source_call *call = query->calls; call < query->calls + query->call_count; call++)
        if (call->raw_name)
            call->function = symbolizer_demangle(symbolizer, call->raw_name);
    pin->location.calls = query->calls;
    pin->location.call_count = query->call_count;
}

static void answer(struct symbolizer *symbolizer, struct image_work *work)
{
    if (work->pending.count)
        debug_info_answer(work->debug_info, work->pending.items, work->pending.count);
    VECTOR_FOR_EACH (query, &work->pending)
        take_answer(symbolizer, query);
    work->pending.count = work->planned_count = 0;
    work->awaits_inflation = false;
}

struct snapstack_error *symbolizer_prepare(struct symbolizer *symbolizer)
{
    if (!crew_is_through(&symbolizer->inflation))
        return NULL;
    crew_finish(symbolizer->crew, &symbolizer->inflation);
    debug_need_vector *needs = &symbolizer->needs;
    needs->count = 0;
    TABLE_FOR_EACH (struct image_work, work, &symbolizer->images) {
        if (!work->debug_info)
            work->debug_info = debug_info_open(*(struct image *const *)table_key(work), &symbolizer->arena);
        if (!work->debug_info)
            return error_no_memory();
        const size_t count_before = needs->count;
        if (work->pending.count > TAKE_AND_SET(work->planned_count, work->pending.count))
            debug_info_plan(work->debug_info, work->pending.items, work->pending.count, needs);
        if (needs->count > count_before)
            work->awaits_inflation = true;
        else if (work->awaits_inflation)
            answer(symbolizer, work);
    }
    begin_inflation(symbolizer);
    return NULL;
}

struct snapstack_error *symbolizer_resolve(struct symbolizer *symbolizer)
{
    crew_finish(symbolizer->crew, &symbolizer->inflation);
    TRY(symbolizer_prepare(symbolizer));
    crew_finish(symbolizer->crew, &symbolizer->inflation);
    TABLE_FOR_EACH (struct image_work, work, &symbolizer->images)
        answer(symbolizer, work);
    return NULL;
}
