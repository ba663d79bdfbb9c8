#include "symbol/symbolizer.h"

#include "base/file.h"
#include "module/image.h"
#include "runtime/pclntab.h"
#include "symbol/demangle.h"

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
    VECTOR(struct pin *) pending;
};

struct symbolizer {
    bool with_source;
    struct arena arena;
    struct table pins;      /* by struct pin_key */
    struct table generated; /* pins, by all that they say */
    struct table images;    /* struct image_work, by the image's address */
    struct table demangled; /* by the raw name's address */
};

struct symbolizer *symbolizer_new(bool with_source)
{
    struct symbolizer *symbolizer = calloc(1, sizeof *symbolizer);
    if (symbolizer)
        symbolizer->with_source = with_source;
    return symbolizer;
}

void symbolizer_free(struct symbolizer *symbolizer)
{
    if (!symbolizer)
        return;
    TABLE_FOR_EACH (struct image_work, work, &symbolizer->images) {
        vector_free(&work->pending);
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

const struct location *symbolizer_pin(struct symbolizer *symbolizer, struct image *image, uint64_t offset,
                                      uint64_t back)
{
    const struct pin_key key = {.image = image, .offset = offset, .back = back};
    bool is_new;
    struct pin *pin = table_intern(&symbolizer->pins, &key, sizeof key, sizeof *pin, &is_new);
    if (!pin || !is_new)
        return pin ? &pin->location : NULL;
    start_pin(pin, &image->info, image->info.path, offset);
    /* The debug file must be found while the process, and so its root, is still there. */
    image_symtab(image);
    struct image_work *work = table_intern(&symbolizer->images, &image, sizeof image, sizeof *work, NULL);
    return work && VECTOR_PUSH(&work->pending, pin) ? &pin->location : NULL;
}

static bool add_bytes(byte_vector *key, const void *bytes, size_t size)
{
    if (!VECTOR_RESERVE(key, size))
        return false;
    memcpy(key->items + key->count, bytes, size);
    key->count += size;
    return true;
}

const struct location *symbolizer_pin_generated(struct symbolizer *symbolizer, const char *label, uint64_t pc,
                                                const struct jit_symbol *symbol)
{
    const bool has_source = symbolizer->with_source && symbol && symbol->file;
    const char *texts[] = {label, symbol ? symbol->name : "", has_source ? symbol->file : ""};
    const uint64_t numbers[] = {pc, has_source ? symbol->line : 0};
    CLEANUP(vector_free) byte_vector key = {0};
    size_t starts[ARRAY_COUNT(texts)];
    if (!add_bytes(&key, numbers, sizeof numbers))
        return NULL;
    for (size_t i = 0; i < ARRAY_COUNT(texts); i++) {
        starts[i] = key.count;
        if (!add_bytes(&key, texts[i], strlen(texts[i]) + 1))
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

static void resolve_pin(struct symbolizer *symbolizer, struct pin *pin)
{
    const struct pin_key *key = table_key(pin);
    const uint64_t addr = key->offset - key->back;
    struct cursor bytes;
    uint64_t text_start;
    struct pclntab table;
    struct go_function go;
    struct symtab_match symbol;
    if (image_go_table(key->image, &bytes, &text_start) && pclntab_open(bytes, text_start, &table) &&
        pclntab_find(&table, addr, &go)) {
        pin->function.function = pin->function.raw_name = go.name;
        if (symbolizer->with_source)
            pclntab_line(&table, &go, addr, &pin->function.file, &pin->function.line);
    } else if (image_symbol_at(key->image, addr, &symbol)) {
        pin->function.raw_name = symbol.name;
        pin->function.function = symbolizer_demangle(symbolizer, symbol.name);
    }
}

struct snapstack_error *symbolizer_resolve(struct symbolizer *symbolizer)
{
    TABLE_FOR_EACH (struct image_work, work, &symbolizer->images) {
        VECTOR_FOR_EACH (pin, &work->pending)
            resolve_pin(symbolizer, *pin);
        work->pending.count = 0;
    }
    return NULL;
}
