/* Asks of an ELF file all that a report would. Shared by the fuzzer and the unit test of damaged files. */
#pragma once

#include "module/image.h"
#include "symbol/symbolizer.h"

#define EXERCISED_ADDRESSES 24

/* Looks at addresses from the entry point on, and returns how many of them have a function and a line. */
static inline size_t exercise_image(const void *bytes, size_t size, uint64_t stride)
{
    struct image_cache *cache = image_cache_new(&(struct module_options){0});
    struct crew crew;
    crew_init(&crew);
    struct symbolizer *symbolizer = symbolizer_new(&crew, true);
    struct image *image = image_cache_intern(cache, "", 1, NULL);
    image->info.path = "";
    image->file = elf_file_open(blob_from_bytes(memcpy(malloc(size + 1), bytes, size), size));
    const struct location *locations[EXERCISED_ADDRESSES];
    size_t count = 0, resolved_count = 0;
    if (image->file) {
        elf_file_infer_sections(image->file);
        elf_file_relocate(image->file);
        symtab_expect(&image->symtab, image->file->entry);
        for (; count < EXERCISED_ADDRESSES; count++) {
            const uint64_t addr = image->file->entry + count * stride;
            free(image_cfi_frame(image, addr));
            locations[count] = symbolizer_pin(symbolizer, image, addr, 0);
        }
        struct symtab_match symbol;
        symtab_find_named(image_symtab(image), "main", &symbol);
    }
    snapstack_error_free(symbolizer_resolve(symbolizer));
    for (size_t i = 0; i < count; i++) {
        const struct source_call *call = &locations[i]->calls[0];
        resolved_count += call->function && call->file && strlen(call->function) && strlen(call->file);
    }
    symbolizer_free(symbolizer);
    crew_dismiss(&crew);
    image_cache_free(cache);
    return resolved_count;
}
