#include "analysis/profile_tree.h"

#include "base/bytes.h"
#include "base/file.h"

struct builder {
    struct profile_tree *tree;
    bool raw_names;
    struct table sites; /* the function of each source_call, so that a name is hashed once */
    byte_vector key;
};

static void builder_free(struct builder *builder)
{
    table_free(&builder->sites);
    vector_free(&builder->key);
}

const char *profile_call_name(struct arena *arena, const struct location *location,
                              const struct source_call *call, bool raw_names)
{
    if (call->function)
        return raw_names ? call->raw_name : call->function;
    /* The address of generated code means nothing once the run is over. */
    if (!location->module)
        return location->label;
    return arena_printf(arena, "%s+%#jx", file_base_name(location->label),
                        (uintmax_t)(location->nameless_start ?: location->offset));
}

const char *profile_root_name(struct arena *arena, const struct profile_frame *root)
{
    return arena_printf(arena, "[incomplete: %s]", root->why_incomplete);
}

/* Only qualifiers, such as " const" or " [clone .cold]", can follow the parameters of a demangled name. */
static size_t length_without_parameters(const char *name)
{
    const char *close = strrchr(name, ')');
    if (close && !strpbrk(close, ":>}")) {
        size_t depth = 0;
        for (const char *at = close; at > name; at--) {
            depth += *at == ')';
            if (*at == '(' && --depth == 0)
                return (size_t)(at - name);
        }
    }
    return strlen(name);
}

static struct profile_function *add_function(struct builder *builder, const char *name, const char *module)
{
    byte_vector *key = &builder->key;
    key->count = 0;
    if (!name || !bytes_append_string(key, name) || !bytes_append_string(key, module))
        return NULL;

    struct table *functions = &builder->tree->functions;
    bool is_new;
    struct profile_function *function =
        table_intern(functions, key->items, key->count, sizeof *function, &is_new);
    if (function && is_new)
        *function = (struct profile_function){
            .index = table_count(functions) - 1,
            .name = table_key(function),
            .bare_length = strlen(name),
            .module = module,
        };
    return function;
}

static struct profile_function *function_at(struct builder *builder, const struct location *location,
                                            const struct source_call *site)
{
    struct profile_function **known = table_intern(&builder->sites, &site, sizeof site, sizeof *known, NULL);
    if (!known || *known)
        return known ? *known : NULL;
    const char *name = profile_call_name(&builder->sites.arena, location, site, builder->raw_names);
    struct profile_function *function = *known = add_function(builder, name, location->label);
    if (!function)
        return NULL;
    if (!function->file)
        function->file = site->file;
    if (site->function && strncmp(site->raw_name, "_Z", 2) == 0)
        function->bare_length = length_without_parameters(function->name);
    return function;
}

static struct profile_call *add_call(struct profile_tree *tree, struct profile_call *caller,
                                     struct profile_function *function)
{
    const void *const key[] = {caller, function};
    bool is_new;
    struct profile_call *call =
        function ? table_intern(&tree->calls, key, sizeof key, sizeof *call, &is_new) : NULL;
    if (call && is_new)
        *call = (struct profile_call){
            .index = table_count(&tree->calls) - 1, .caller = caller, .function = function};
    return call;
}

/* Sets the frame's place in calls, which stays NULL for the root of whole stacks. */
static bool add_frame(struct builder *builder, const struct profile_frame *frame, struct profile_call **calls)
{
    struct profile_call *call = NULL;
    if (frame->caller) {
        call = calls[frame->caller->index];
        const struct location *location = frame->location;
        for (size_t i = location->call_count; i-- > 0;)
            if (!(call = add_call(builder->tree, call, function_at(builder, location, &location->calls[i]))))
                return false;
    } else if (frame->why_incomplete) {
        const char *name = profile_root_name(&builder->sites.arena, frame);
        if (!(call = add_call(builder->tree, NULL, add_function(builder, name, NULL))))
            return false;
    }
    calls[frame->index] = call;
    return true;
}

static bool add_entry(struct profile_tree *tree, const struct profile_entry *entry, struct profile_call *call)
{
    const uintptr_t key[] = {(uintptr_t)entry->thread, (uintptr_t)call, entry->is_running};
    struct profile_tally *tally = table_intern(&tree->tallies, key, sizeof key, sizeof *tally, NULL);
    if (!tally)
        return false;
    *tally = (struct profile_tally){entry->thread, call, entry->is_running, tally->samples + entry->samples};
    call->self_samples += entry->samples;
    call->function->self_samples += entry->samples;
    return true;
}

static void add_up_totals(struct profile_tree *tree)
{
    TABLE_FOR_EACH (struct profile_call, innermost, &tree->calls) {
        for (struct profile_call *call = innermost; call && innermost->self_samples; call = call->caller) {
            if (call->function->last_counted != innermost)
                call->function->total_samples += innermost->self_samples;
            call->function->last_counted = innermost;
        }
    }
}

struct snapstack_error *profile_tree_build(struct profile_tree *tree, const struct profile *profile,
                                           bool raw_names)
{
    CLEANUP(builder_free) struct builder builder = {.tree = tree, .raw_names = raw_names};
    CLEANUP(freep) struct profile_call **calls = calloc(table_count(&profile->frames) + 1, sizeof *calls);
    if (!calls)
        return error_no_memory();
    TABLE_FOR_EACH (const struct profile_frame, frame, &profile->frames)
        if (!add_frame(&builder, frame, calls))
            return error_no_memory();
    TABLE_FOR_EACH (const struct profile_entry, entry, &profile->entries) {
        struct profile_call *call = calls[entry->innermost->index];
        if (call && !add_entry(tree, entry, call))
            return error_no_memory();
    }
    add_up_totals(tree);
    return NULL;
}

void profile_tree_free(struct profile_tree *tree)
{
    table_free(&tree->functions);
    table_free(&tree->calls);
    table_free(&tree->tallies);
}

static int compare_functions(const void *left, const void *right)
{
    const struct profile_function *a = *(const struct profile_function *const *)left;
    const struct profile_function *b = *(const struct profile_function *const *)right;
    if (a->self_samples != b->self_samples)
        return compare_u64(b->self_samples, a->self_samples);
    if (a->total_samples != b->total_samples)
        return compare_u64(b->total_samples, a->total_samples);
    return compare_u64(a->index, b->index);
}

const struct profile_function **profile_tree_rank(const struct profile_tree *tree, struct arena *arena,
                                                  size_t *count)
{
    const struct profile_function **ranked =
        ARENA_ARRAY(arena, const struct profile_function *, table_count(&tree->functions) + 1);
    if (!ranked)
        return NULL;
    *count = 0;
    TABLE_FOR_EACH (const struct profile_function, function, &tree->functions)
        if (function->module)
            ranked[(*count)++] = function;
    qsort(ranked, *count, sizeof *ranked, compare_functions);
    return ranked;
}
