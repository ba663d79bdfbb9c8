#include "base/escape.h"
#include "output/json.h"

json_object *json_text(const char *text)
{
    CLEANUP(arena_free) struct arena scratch = {0};
    return text ? json_object_new_string(escape_keeping_c0(&scratch, text)) : NULL;
}

json_object *json_hex(uint64_t value)
{
    char text[24];
    snprintf(text, sizeof text, "0x%jx", (uintmax_t)value);
    return json_object_new_string(text);
}

json_object *json_amount(uint64_t value)
{
    return value == UNKNOWN_AMOUNT ? NULL : json_object_new_uint64(value);
}

json_object *json_put(json_object *object, const char *key, json_object *value)
{
    const unsigned flags = JSON_C_OBJECT_ADD_KEY_IS_NEW | JSON_C_OBJECT_KEY_IS_CONSTANT;
    if (object && json_object_object_add_ex(object, key, value, flags) == 0)
        return value;
    json_object_put(value);
    return NULL;
}

json_object *json_append(json_object *array, json_object *value)
{
    if (array && json_object_array_add(array, value) == 0)
        return value;
    json_object_put(value);
    return NULL;
}

void json_write(struct sink *sink, json_object *value)
{
    const char *text = json_object_to_json_string_ext(value, JSON_C_TO_STRING_NOSLASHESCAPE);
    fputs(text ? text : "null", sink->out);
    json_object_put(value);
}
