/* One line a stack, "outer;inner COUNT", as flamegraph.pl and speedscope read it. */
#include "analysis/profile_tree.h"
#include "output/text.h"

struct folder {
    struct sink *sink;
    const char **names; /* by function */
    VECTOR(const char *) path;
};

static void folder_free(struct folder *folder)
{
    vector_free(&folder->path);
}

/* A semicolon would start another frame, and flamegraph.pl takes a number at a name's end for a count. */
static const char *as_frame(struct sink *sink, const char *name)
{
    name = text_safe(sink, name);
    const char *space = strrchr(name, ' ');
    const char *false_count = space && !space[1 + strspn(space + 1, "0123456789.")] ? space : NULL;
    if (!false_count && !strchr(name, ';'))
        return name;
    char *const escaped = arena_alloc(&sink->scratch, strlen(name) + 1, strlen("\\xNN"));
    for (char *out = escaped; out && *name; name++) {
        if (*name == ';' || name == false_count)
            out += sprintf(out, "\\x%02x", *name);
        else
            *out++ = *name;
    }
    return escaped;
}

static bool write_line(struct folder *folder, const struct profile_call *call, uint64_t samples)
{
    for (; call; call = call->caller)
        if (!VECTOR_PUSH(&folder->path, folder->names[call->function->index]))
            return false;
    FILE *out = folder->sink->out;
    while (folder->path.count > 0) {
        fputs_unlocked(folder->path.items[--folder->path.count], out);
        putc_unlocked(folder->path.count ? ';' : ' ', out);
    }
    fprintf(out, "%ju\n", (uintmax_t)samples);
    return true;
}

static bool write_by_thread(struct folder *folder, const struct profile_tree *tree)
{
    TABLE_FOR_EACH (const struct profile_tally, tally, &tree->tallies) {
        const char *name = as_frame(folder->sink, tally->thread->name);
        if (!name)
            return false;
        fprintf(folder->sink->out, "%s-%d;", name, tally->thread->tid);
        if (!write_line(folder, tally->call, tally->samples))
            return false;
    }
    return true;
}

struct snapstack_error *output_folded(const struct profile *profile, struct sink *sink)
{
    CLEANUP(profile_tree_free) struct profile_tree tree = {0};
    TRY(profile_tree_build(&tree, profile, sink->options.raw_names));
    CLEANUP(folder_free) struct folder folder = {.sink = sink};
    folder.names = ARENA_ARRAY(&sink->scratch, const char *, table_count(&tree.functions) + 1);
    if (!folder.names)
        return error_no_memory();
    TABLE_FOR_EACH (const struct profile_function, function, &tree.functions) {
        const char *bare = arena_strndup(&sink->scratch, function->name, function->bare_length);
        if (!bare || !(folder.names[function->index] = as_frame(sink, bare)))
            return error_no_memory();
    }
    if (sink->options.no_group)
        return write_by_thread(&folder, &tree) ? NULL : error_no_memory();
    TABLE_FOR_EACH (const struct profile_call, call, &tree.calls)
        if (call->self_samples && !write_line(&folder, call, call->self_samples))
            return error_no_memory();
    return NULL;
}
