#include "module/symtab.h"

#include "base/number.h"
#include "module/bulk.h"

/* Sorting costs about as much as this many passes over the table. */
#define SCANS_BEFORE_SORTING 100
#define RADIX_BITS 9
#define MOST_SYMBOLS 50000000
#define MOST_ALIASES 4096
#define MOST_LABELS 16 /* at one address */
#define SYMBOLS_PER_READ 512
#define SIZE_BITS 29
#define PIECE_BYTES (2 * KIB)
#define PIECE_COUNT (32 * KIB) /* beyond these, pieces share their bits */
#define USUAL_NAME_BYTES 256

struct symtab_entry {
    uint64_t start;
    uint32_t name;
    uint32_t size : SIZE_BITS;
    uint32_t source : 1;
    uint32_t is_local : 1;
    uint32_t is_untyped : 1;
};

/* What a pass over the entries at or below an address has found. */
struct search {
    const struct symtab_entry *best; /* of those that cover it */
    size_t alias_count;
};

static size_t piece_of(uint64_t addr)
{
    return addr / PIECE_BYTES % PIECE_COUNT;
}

static bool is_expected(const struct symtab *symtab, uint64_t addr)
{
    return symtab->expected[piece_of(addr) / 64] >> piece_of(addr) % 64 & 1;
}

/* A function that covers addr starts in its piece or the one before, unless it is larger than one. */
void symtab_expect(struct symtab *symtab, uint64_t addr)
{
    if (symtab->source_count || (!symtab->expected && !(symtab->expected = calloc(PIECE_COUNT / 8, 1))))
        return;
    for (uint64_t back = 0; back <= PIECE_BYTES; back += PIECE_BYTES)
        symtab->expected[piece_of(addr - back) / 64] |= UINT64_C(1) << piece_of(addr - back) % 64;
}

static void add_entry(struct symtab *symtab, size_t source, const Elf64_Sym *symbol)
{
    const uint8_t type = ELF64_ST_TYPE(symbol->st_info);
    const bool is_named_place =
        type == STT_FUNC || type == STT_OBJECT || type == STT_GNU_IFUNC || type == STT_NOTYPE;
    if (is_named_place && symbol->st_name && symbol->st_shndx != SHN_UNDEF &&
        symbol->st_shndx < SHN_LORESERVE)
        symtab->entries.items[symtab->entries.count++] = (struct symtab_entry){
            .start = symbol->st_value + elf_file_symbol_base(symtab->sources[source].file, symbol->st_shndx),
            .name = symbol->st_name,
            .size = MIN(symbol->st_size, (1U << SIZE_BITS) - 1),
            .source = source,
            .is_local = ELF64_ST_BIND(symbol->st_info) == STB_LOCAL,
            .is_untyped = type == STT_NOTYPE,
        };
}

static bool is_needless(const struct symtab *symtab, const Elf64_Sym *symbol)
{
    return ELF64_ST_TYPE(symbol->st_info) == STT_FUNC && symbol->st_size <= PIECE_BYTES &&
           !is_expected(symtab, symbol->st_value);
}

static void add_entries(struct symtab *symtab, size_t source, uint64_t offset, size_t size_bytes)
{
    const struct elf_file *file = symtab->sources[source].file;
    ELF_RECORDS(Sym, SYMBOLS_PER_READ) symbols;
    const struct cursor bytes = section_peek(symtab->sources[source].symbols, offset, &symbols, size_bytes);
    const size_t count = elf_file_decode(file, ELF_T_SYM, bytes, &symbols);
    /* From the end, as each takes the place of later ones. */
    for (size_t i = count; file->word_bytes == 4 && i-- > 0;) {
        const Elf32_Sym narrow = symbols.narrow[i];
        symbols.wide[i] = (Elf64_Sym){narrow.st_name,  narrow.st_info,  narrow.st_other,
                                      narrow.st_shndx, narrow.st_value, narrow.st_size};
    }
    const bool is_choosy = symtab->expected && file->type != ET_REL;
    for (const Elf64_Sym *symbol = symbols.wide; symbol < symbols.wide + count; symbol++)
        if (!is_choosy || !is_needless(symtab, symbol))
            add_entry(symtab, source, symbol);
}

/* Through one small buffer: touching fresh memory costs more than reading does. */
static void read_source(struct symtab *symtab, size_t source)
{
    struct section *table = symtab->sources[source].symbols;
    const size_t step_bytes =
        SYMBOLS_PER_READ * elf_file_record_bytes(symtab->sources[source].file, ELF_T_SYM);
    const size_t most_entries = howmany(table->size, step_bytes) * SYMBOLS_PER_READ;
    if (!section_got_memory(table, VECTOR_RESERVE(&symtab->entries, most_entries)))
        return;
    for (uint64_t done = 0; done < table->size; done += step_bytes)
        add_entries(symtab, source, done, step_bytes);
}

bool symtab_add(struct symtab *symtab, const struct elf_file *file, uint32_t type)
{
    struct section *table = elf_file_section_of_type(file, type);
    struct section *strings = table ? elf_file_section_at(file, table->link) : NULL;
    if (!strings || symtab->source_count == ARRAY_COUNT(symtab->sources) ||
        table->size / elf_file_record_bytes(file, ELF_T_SYM) > MOST_SYMBOLS)
        return false;
    symtab->sources[symtab->source_count] = (struct symtab_source){file, table, strings, type == SHT_SYMTAB};
    read_source(symtab, symtab->source_count++);
    return true;
}

/* False if it is too late, in which case what was read stays. */
static bool read_all(struct symtab *symtab)
{
    if (!symtab->expected)
        return true;
    for (size_t source = 0; source < symtab->source_count; source++)
        if (blob_has_changed(&symtab->sources[source].file->blob))
            return false;
    free(TAKE(symtab->expected));
    free(TAKE(symtab->reach));
    symtab->entries.count = symtab->scan_count = 0;
    for (size_t source = 0; source < symtab->source_count; source++)
        read_source(symtab, source);
    return true;
}

void symtab_free(struct symtab *symtab)
{
    vector_free(&symtab->entries);
    free(TAKE(symtab->reach));
    free(TAKE(symtab->expected));
    table_free(&symtab->names);
    table_free(&symtab->bare_names);
}

/* Names lie far apart, and a page for each would cost more than all the rest of a lookup. */
static const char *read_name(struct section *strings, uint32_t offset, struct arena *arena)
{
    char buffer[USUAL_NAME_BYTES];
    struct cursor bytes = section_peek(strings, offset, buffer, sizeof buffer);
    const char *name = cursor_string(&bytes);
    return cursor_ok(&bytes) ? arena_strdup(arena, name) : section_string(strings, offset);
}

static const char *name_of(struct symtab *symtab, const struct symtab_entry *entry)
{
    const uint32_t key[] = {entry->source, entry->name};
    const char **name = table_intern(&symtab->names, key, sizeof key, sizeof *name, NULL);
    if (name && !*name)
        *name = read_name(symtab->sources[entry->source].strings, entry->name, &symtab->names.arena);
    return name && *name ? *name : "";
}

/* Lower is better, here and below: typed and exported. */
static unsigned binding_rank(const struct symtab_entry *entry)
{
    return entry->is_untyped * 2U + entry->is_local;
}

/* Of the current version, with few leading underscores, short. */
static uint64_t name_rank(const char *name)
{
    const char *version = strchrnul(name, '@');
    const uint64_t is_old_version = version[0] && version[1] != '@';
    const uint64_t underscores = MIN(strspn(name, "_"), 3);
    return (uint64_t)(name[0] == '\0') << 38 | is_old_version << 37 | underscores << 32 |
           (uint64_t)(version - name);
}

static bool is_better_alias(struct symtab *symtab, const struct symtab_entry *entry,
                            const struct symtab_entry *other)
{
    if (binding_rank(entry) != binding_rank(other))
        return binding_rank(entry) < binding_rank(other);
    const char *name = name_of(symtab, entry), *other_name = name_of(symtab, other);
    const int order = compare_u64(name_rank(name), name_rank(other_name));
    return order ? order < 0 : strcmp(name, other_name) < 0;
}

static void consider(struct symtab *symtab, struct search *search, const struct symtab_entry *entry)
{
    const struct symtab_entry *best = search->best;
    if (!best || entry->start > best->start ||
        (entry->start == best->start && search->alias_count++ < MOST_ALIASES &&
         is_better_alias(symtab, entry, best)))
        search->best = entry;
}

/* Orders them by one digit of their addresses, and otherwise as they were. */
static void sort_by_digit(const struct symtab_entry *from, struct symtab_entry *to, size_t count, int shift)
{
    uint32_t places[1 << RADIX_BITS] = {0};
    for (size_t i = 0; i < count; i++)
        places[(from[i].start >> shift) % ARRAY_COUNT(places)]++;
    for (uint32_t digit = 0, place = 0; digit < ARRAY_COUNT(places); digit++)
        place += TAKE_AND_SET(places[digit], place);
    for (size_t i = 0; i < count; i++)
        to[places[(from[i].start >> shift) % ARRAY_COUNT(places)]++] = from[i];
}

/* A radix sort, since qsort would be most of a run on a large program. */
static void sort_entries(struct symtab *symtab)
{
    const size_t count = symtab->entries.count, size = (count + 1) * sizeof(struct symtab_entry);
    struct symtab_entry *spare = bulk_alloc(size);
    if (!spare)
        return;
    uint64_t differing_bits = 0;
    VECTOR_FOR_EACH (entry, &symtab->entries)
        differing_bits |= entry->start ^ symtab->entries.items[0].start;
    for (int shift = 0; shift < 64 && differing_bits >> shift; shift += RADIX_BITS) {
        sort_by_digit(symtab->entries.items, spare, count, shift);
        spare = TAKE_AND_SET(symtab->entries.items, spare);
    }
    symtab->entries.capacity = count;
    /* Its pages are there already. */
    symtab->reach = (uint64_t *)spare;
    uint64_t reach = 0;
    for (size_t i = 0; i < symtab->entries.count; i++) {
        reach = MAX(reach, symtab->entries.items[i].start + symtab->entries.items[i].size);
        symtab->reach[i] = reach;
    }
}

/* The entries that matter for addr are [*first, *end): all of them, until they are sorted. They include the
 * nearest on either side. */
static void narrow(const struct symtab *symtab, uint64_t addr, size_t *first, size_t *end)
{
    const struct symtab_entry *entries = symtab->entries.items;
    *first = 0;
    *end = symtab->entries.count;
    if (!symtab->reach)
        return;
    size_t low = 0;
    for (size_t high = *end; low < high;) {
        const size_t middle = low + (high - low) / 2;
        if (entries[middle].start <= addr)
            low = middle + 1;
        else
            high = middle;
    }
    *end = MIN(low + 1, *end);
    bool is_covered = false;
    for (*first = low; *first > 0; --*first) {
        const struct symtab_entry *entry = &entries[*first - 1];
        const bool is_alias = *first == low || entry->start == entry[1].start;
        if (!is_alias && (is_covered || symtab->reach[*first - 1] <= addr))
            break;
        is_covered |= addr - entry->start < entry->size;
    }
}

static bool make_match(struct symtab *symtab, const struct symtab_entry *entry, struct symtab_match *ret)
{
    const char *name = name_of(symtab, entry);
    const size_t length = strcspn(name, "@");
    if (length && name[length]) {
        char *bare = table_intern(&symtab->bare_names, name, length, length + 1, NULL);
        name = bare ? memcpy(bare, name, length) : NULL;
    }
    if (!length || !name)
        return false;
    *ret = (struct symtab_match){.name = name, .start = entry->start, .size = entry->size};
    return true;
}

/* The end of the section of code that holds addr, or 0. */
static uint64_t code_end(const struct elf_file *file, uint64_t addr)
{
    VECTOR_FOR_EACH (section, &file->sections)
        if ((section->flags & SHF_EXECINSTR) && range_contains(section->addr, section->size, addr, 1))
            return section->addr + section->size;
    return 0;
}

/* Assembly often has labels without a size. In a table that lists every function, one that is in code runs
 * up to the next symbol. Returns the end of its section, or 0 for any other symbol. */
static uint64_t label_limit(struct symtab *symtab, const struct symtab_entry *entry)
{
    const struct symtab_source *source = &symtab->sources[entry->source];
    /* ARM's "$x" and "$d" only tell code from data. */
    if (entry->size || !source->is_complete || name_of(symtab, entry)[0] == '$')
        return 0;
    return code_end(source->file, entry->start);
}

static bool find_label(struct symtab *symtab, uint64_t addr, size_t first, size_t end,
                       struct symtab_match *ret)
{
    const struct symtab_entry *entries = symtab->entries.items;
    uint64_t below = 0, above = UINT64_MAX;
    for (size_t i = first; i < end; i++) {
        if (entries[i].start <= addr)
            below = MAX(below, entries[i].start);
        else
            above = MIN(above, entries[i].start);
    }
    struct search search = {0};
    for (size_t i = first, tried = 0; i < end; i++) {
        if (entries[i].start == below && entries[i].size)
            return false;
        if (entries[i].start == below && tried++ < MOST_LABELS && addr < label_limit(symtab, &entries[i]))
            consider(symtab, &search, &entries[i]);
    }
    if (!search.best || !make_match(symtab, search.best, ret))
        return false;
    ret->size = MIN(above, label_limit(symtab, search.best)) - below;
    ret->is_size_guessed = true;
    return true;
}

/* Whether the entries hold all that could be at addr. Variables are never left out. */
static bool is_read_for(const struct symtab *symtab, uint64_t addr)
{
    if (!symtab->expected || (is_expected(symtab, addr) && is_expected(symtab, addr - PIECE_BYTES)))
        return true;
    const struct segment *segment =
        symtab->source_count ? elf_file_load_at(symtab->sources[0].file, addr) : NULL;
    return segment && !(segment->flags & PF_X);
}

static bool may_have_labels(const struct symtab *symtab, uint64_t addr)
{
    for (size_t i = 0; i < symtab->source_count; i++)
        if (symtab->sources[i].is_complete && code_end(symtab->sources[i].file, addr))
            return true;
    return false;
}

bool symtab_find(struct symtab *symtab, uint64_t addr, struct symtab_match *ret)
{
    if (!is_read_for(symtab, addr) && !read_all(symtab))
        return false;
    if (++symtab->scan_count == SCANS_BEFORE_SORTING)
        sort_entries(symtab);
    size_t first, end;
    narrow(symtab, addr, &first, &end);
    const struct symtab_entry *entries = symtab->entries.items;
    struct search search = {0};
    /* Exported symbols come last, and spare reading the names of their local aliases. */
    for (size_t i = end; i-- > first;)
        if (addr - entries[i].start < entries[i].size && entries[i].start <= addr)
            consider(symtab, &search, &entries[i]);
    if (search.best || !may_have_labels(symtab, addr))
        return search.best && make_match(symtab, search.best, ret);
    /* A label ends at the next symbol, which may have been left out. */
    read_all(symtab);
    narrow(symtab, addr, &first, &end);
    return find_label(symtab, addr, first, end, ret);
}

bool symtab_find_named(struct symtab *symtab, const char *name, struct symtab_match *ret)
{
    read_all(symtab);
    struct cursor strings[ARRAY_COUNT(symtab->sources)] = {0};
    for (size_t i = 0; i < symtab->source_count; i++)
        strings[i] = section_read_all(symtab->sources[i].strings);
    const size_t length = strlen(name);
    const struct symtab_entry *found = NULL;
    VECTOR_FOR_EACH (entry, &symtab->entries) {
        const struct cursor *table = &strings[entry->source];
        if (!range_contains(0, table->size, entry->name, length + 1))
            continue;
        const uint8_t *text = table->bytes + entry->name;
        if ((text[length] == '\0' || text[length] == '@') && memcmp(text, name, length) == 0 &&
            (!found || (found->is_local && !entry->is_local)))
            found = entry;
    }
    return found && make_match(symtab, found, ret);
}
