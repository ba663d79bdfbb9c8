#include "output/output.h"

static const struct output_format formats[] = {
    {"text", {".txt"}, output_text, output_text_profile, .shows_notes = true},
    {"json", {".json"}, output_json, output_json_profile, .shows_notes = true},
    {"eu-stack", {NULL}, output_eu_stack, NULL},
    {"gdb", {NULL}, output_gdb, NULL},
    {"folded", {".folded", ".collapsed"}, NULL, output_folded},
    {"pprof", {".pprof", ".pb.gz"}, NULL, output_pprof},
    {"html", {".html", ".htm"}, NULL, output_html},
};

static bool has_ending(const struct output_format *format, const char *path)
{
    const size_t length = strlen(path);
    for (const char *const *ending = format->endings; *ending; ending++)
        if (strlen(*ending) <= length && strcasecmp(path + length - strlen(*ending), *ending) == 0)
            return true;
    return false;
}

const struct output_format *output_find_format(const char *name_or_path)
{
    for (size_t i = 0; i < ARRAY_COUNT(formats); i++)
        if (strcmp(formats[i].name, name_or_path) == 0 || has_ending(&formats[i], name_or_path))
            return &formats[i];
    return NULL;
}
