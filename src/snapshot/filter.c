#include "snapshot/filter.h"

static const char *const bit_names[FILTER_BIT_COUNT] = {
    "private-anonymous", "shared-anonymous", "private-file-backed", "shared-file-backed", "elf-headers",
    "private-huge",      "shared-huge",      "private-dax",         "shared-dax",
};

const char *filter_bit_name(enum filter_bit bit)
{
    return bit_names[bit];
}

static bool parse_word(struct cursor word, uint64_t *mask)
{
    for (int bit = 0; bit < FILTER_BIT_COUNT; bit++) {
        if (cursor_equals(&word, bit_names[bit])) {
            *mask |= 1U << bit;
            return true;
        }
    }
    if (cursor_equals(&word, "default") || cursor_equals(&word, "all")) {
        *mask |= cursor_equals(&word, "all") ? FILTER_ALL : FILTER_DEFAULT;
        return true;
    }
    cursor_accept(&word, "0X");
    *mask |= cursor_hex(&word);
    return cursor_ok(&word) && !cursor_left(&word);
}

struct snapstack_error *filter_parse(const char *text, uint32_t *ret)
{
    static const char separators[] = " \t\r\n,";
    uint64_t mask = 0;
    const char *word = text + strspn(text, separators);
    do {
        const size_t length = strcspn(word, separators);
        if (!parse_word(cursor_over(word, length), &mask))
            return error_new(
                SNAPSTACK_ERR_USAGE,
                "\"%.*s\" is not a core filter; give a hex mask such as 0x33, or a list of: default, "
                "all, private-anonymous, shared-anonymous, private-file-backed, shared-file-backed, "
                "elf-headers, private-huge, shared-huge, private-dax, shared-dax",
                (int)length, word);
        word += length;
        word += strspn(word, separators);
    } while (*word);
    /* systemd writes "all" as 32 ones. */
    if (mask > FILTER_ALL && mask != UINT32_MAX)
        return error_new(SNAPSTACK_ERR_USAGE,
                         "core filter %s, read as hex, has bits beyond the kernel's nine (%#x)", text,
                         FILTER_ALL);
    *ret = mask & FILTER_ALL;
    return NULL;
}

bool filter_is_kernel_mapping(const struct mapping *mapping)
{
    static const char *const names[] = {"[vdso]",    "[vvar]",    "[vvar_vclock]", "[vsyscall]",
                                        "[uprobes]", "[sigpage]", "[vectors]",     "[uprobes-trampoline]"};
    for (size_t i = 0; mapping->name[0] == '[' && i < ARRAY_COUNT(names); i++)
        if (strcmp(mapping->name, names[i]) == 0)
            return true;
    return false;
}

bool filter_is_shared_memory(const struct mapping *mapping)
{
    static const char *const prefixes[] = {"/dev/zero", "/dev/shm/", "/SYSV", "/memfd:", "[anon_shmem:"};
    /* A private mapping of /dev/zero is plain anonymous memory. */
    if (!(mapping->flags & MAPPING_DELETED) && strcmp(mapping->name, "/dev/zero") == 0)
        return false;
    for (size_t i = 0; mapping->name[0] && i < ARRAY_COUNT(prefixes); i++)
        if (strncmp(mapping->name, prefixes[i], strlen(prefixes[i])) == 0)
            return true;
    return false;
}

/* What a core shows of the facts that smaps would have given. */
static struct mapping_usage infer_usage(const struct mapping *mapping)
{
    const bool is_written = !mapping_has_file(mapping) || (mapping->flags & MAPPING_WRITE);
    return (struct mapping_usage){
        .anonymous_bytes = is_written ? mapping->dumped_bytes : 0,
        .flags = ((mapping->flags & MAPPING_SHARED) || filter_is_shared_memory(mapping) ? USAGE_SHARED : 0) |
                 (mapping->offset == 0 ? USAGE_FILE_HEADER : 0),
    };
}

static bool selects(uint32_t mask, enum filter_bit bit)
{
    return mask & 1U << bit;
}

/* The order is that of vma_dump_size() in the kernel's fs/coredump.c. */
static uint64_t apply_rule(const struct mapping *mapping, const struct mapping_usage *usage, uint32_t mask,
                           uint64_t page_bytes)
{
    const uint64_t whole = mapping_size(mapping);
    const bool is_shared = usage->flags & USAGE_SHARED;
    if (filter_is_kernel_mapping(mapping))
        return whole;
    if (usage->flags & USAGE_DONT_DUMP)
        return 0;
    if (usage->flags & USAGE_DAX)
        return selects(mask, is_shared ? FILTER_SHARED_DAX : FILTER_PRIVATE_DAX) ? whole : 0;
    if (usage->flags & USAGE_HUGETLB)
        return selects(mask, is_shared ? FILTER_SHARED_HUGE : FILTER_PRIVATE_HUGE) ? whole : 0;
    if (usage->flags & USAGE_DEVICE)
        return 0;
    if (is_shared) {
        const bool has_no_link = (mapping->flags & MAPPING_DELETED) || mapping->name[0] == '[';
        return selects(mask, has_no_link ? FILTER_SHARED_ANONYMOUS : FILTER_SHARED_FILE) ? whole : 0;
    }
    const bool is_written =
        usage->anonymous_bytes || usage->swap_bytes || (usage->flags & USAGE_ONCE_WRITTEN);
    if (is_written && selects(mask, FILTER_PRIVATE_ANONYMOUS))
        return whole;
    if (!mapping_has_file(mapping) && !mapping->inode)
        return 0;
    if (selects(mask, FILTER_PRIVATE_FILE))
        return whole;
    return (usage->flags & USAGE_FILE_HEADER) && selects(mask, FILTER_ELF_HEADERS) ? MIN(page_bytes, whole)
                                                                                   : 0;
}

uint64_t filter_dump_bytes(struct snapshot *snapshot, const struct mapping *mapping, uint32_t mask)
{
    if (mapping->usage)
        return apply_rule(mapping, mapping->usage, mask, snapshot->page_bytes);
    const struct mapping_usage inferred = infer_usage(mapping);
    return MIN(mapping->dumped_bytes, apply_rule(mapping, &inferred, mask, snapshot->page_bytes));
}
