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

static void add_entries(struct symtab *symtab, const struct elf_file *file, struct cursor bytes)
{
    ELF_RECORDS(Sym, SYMBOLS_PER_READ) symbols;
    const size_t count = elf_file_decode(file, ELF_T_SYM, bytes, &symbols);
    struct symtab_entry *next = symtab->entries.items + symtab->entries.count;
    for (size_t i = 0; i < count; i++) {
        const uint8_t info = ELF_FIELD(file, symbols, st_info, i), type = GELF_ST_TYPE(info);
        const uint16_t section_index = ELF_FIELD(file, symbols, st_shndx, i);
        const uint32_t name = ELF_FIELD(file, symbols, st_name, i);
        if ((type == STT_FUNC || type == STT_OBJECT || type == STT_GNU_IFUNC || type == STT_NOTYPE) && name &&
            section_index != SHN_UNDEF && section_index < SHN_LORESERVE)
            *next++ = (struct symtab_entry){
                .start = ELF_FIELD(file, symbols, st_value, i) + elf_file_symbol_base(file, section_index),
                .name = name,
                .size = MIN(ELF_FIELD(file, symbols, st_size, i), (1U << SIZE_BITS) - 1),
                .source = symtab->source_count,
                .is_local = GELF_ST_BIND(info) == STB_LOCAL,
                .is_untyped = type == STT_NOTYPE,
            };
    }
    symtab->entries.count = (size_t)(next - symtab->entries.items);
}

static bool make_room(struct symtab *symtab, size_t count)
{
    if (symtab->entries.items)
        return VECTOR_RESERVE(&symtab->entries, count);
    /* Many symbols are undefined, or name files and sections. */
    const size_t size = count * sizeof(struct symtab_entry);
    symtab->entries.items = bulk_alloc(size, size / 3 * 2);
    symtab->entries.capacity = symtab->entries.items ? count : 0;
    return symtab->entries.items;
}

bool symtab_add(struct symtab *symtab, const struct elf_file *file, uint32_t type)
{
    struct section *table = elf_file_section_of_type(file, type);
    struct section *strings = table ? elf_file_section_at(file, table->link) : NULL;
    if (!strings || symtab->source_count == ARRAY_COUNT(symtab->sources))
        return false;
    const size_t entry_bytes = elf_file_record_bytes(file, ELF_T_SYM);
    if (table->size / entry_bytes > MOST_SYMBOLS || !make_room(symtab, table->size / entry_bytes))
        return false;
    /* Through one small buffer: touching fresh memory costs more than reading does. */
    uint8_t buffer[SYMBOLS_PER_READ * sizeof(Elf64_Sym)];
    for (uint64_t done = 0; done < table->size; done += SYMBOLS_PER_READ * entry_bytes)
        add_entries(symtab, file, section_peek(table, done, buffer, SYMBOLS_PER_READ * entry_bytes));
    symtab->sources[symtab->source_count++] =
        (struct symtab_source){.file = file, .strings = strings, .is_complete = type == SHT_SYMTAB};
    return true;
}

void symtab_free(struct symtab *symtab)
{
    vector_free(&symtab->entries);
    free(TAKE(symtab->reach));
    table_free(&symtab->names);
}

static const char *name_of(const struct symtab *symtab, const struct symtab_entry *entry)
{
    const char *name = section_string(symtab->sources[entry->source].strings, entry->name);
    return name ? name : "";
}

/* Lower is better: exported, of the current version, with few leading underscores, short. */
static uint64_t alias_rank(const struct symtab_entry *entry, const char *name)
{
    const char *version = strchrnul(name, '@');
    const uint64_t is_old_version = version[0] && version[1] != '@';
    const uint64_t underscores = MIN(strspn(name, "_"), 3);
    return (uint64_t)(name[0] == '\0') << 40 | (uint64_t)entry->is_untyped << 39 |
           (uint64_t)entry->is_local << 38 | is_old_version << 37 | underscores << 32 |
           (uint64_t)(version - name);
}

static bool is_better_alias(const struct symtab *symtab, const struct symtab_entry *entry,
                            const struct symtab_entry *other)
{
    const char *name = name_of(symtab, entry), *other_name = name_of(symtab, other);
    const int order = compare_u64(alias_rank(entry, name), alias_rank(other, other_name));
    return order ? order < 0 : strcmp(name, other_name) < 0;
}

static void consider(const struct symtab *symtab, struct search *search, const struct symtab_entry *entry)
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
    struct symtab_entry *spare = bulk_alloc(size, size);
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
        char *bare = table_intern(&symtab->names, name, length, length + 1, NULL);
        name = bare ? memcpy(bare, name, length) : NULL;
    }
    if (!length || !name)
        return false;
    *ret = (struct symtab_match){.name = name, .start = entry->start, .size = entry->size};
    return true;
}

/* Assembly often has labels without a size. In a table that lists every function, one that is in code runs
 * up to the next symbol. Returns the end of its section, or 0 for any other symbol. */
static uint64_t label_limit(const struct symtab *symtab, const struct symtab_entry *entry)
{
    const struct symtab_source *source = &symtab->sources[entry->source];
    /* ARM's "$x" and "$d" only tell code from data. */
    if (entry->size || !source->is_complete || name_of(symtab, entry)[0] == '$')
        return 0;
    VECTOR_FOR_EACH (section, &source->file->sections)
        if ((section->flags & SHF_EXECINSTR) && range_contains(section->addr, section->size, entry->start, 1))
            return section->addr + section->size;
    return 0;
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

bool symtab_find(struct symtab *symtab, uint64_t addr, struct symtab_match *ret)
{
    if (++symtab->scan_count == SCANS_BEFORE_SORTING)
        sort_entries(symtab);
    size_t first, end;
    narrow(symtab, addr, &first, &end);
    const struct symtab_entry *entries = symtab->entries.items;
    struct search search = {0};
    for (size_t i = first; i < end; i++)
        if (addr - entries[i].start < entries[i].size && entries[i].start <= addr)
            consider(symtab, &search, &entries[i]);
    return search.best ? make_match(symtab, search.best, ret) : find_label(symtab, addr, first, end, ret);
}

bool symtab_find_named(struct symtab *symtab, const char *name, struct symtab_match *ret)
{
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
