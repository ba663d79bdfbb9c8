/* Building JSON with json-c, and the parts of the JSON report. Keys are string literals. */
#pragma once

#include <json.h>

#include "output/output.h"

/* A target's text as a valid string; NULL, which is JSON's null, for NULL. */
json_object *json_text(const char *text);
/* "0x..." */
json_object *json_hex(uint64_t value);
/* null for UNKNOWN_AMOUNT. */
json_object *json_amount(uint64_t value);

/* Both take over value, and return it. */
json_object *json_put(json_object *object, const char *key, json_object *value);
json_object *json_append(json_object *array, json_object *value);

/* Writes a value on one line and releases it. */
void json_write(struct sink *sink, json_object *value);

/* Each part adds its keys to the object of a process. */
void json_put_findings(json_object *object, const struct process_report *process);
void json_put_memory(json_object *object, const struct process_report *process);
void json_put_address(json_object *object, const struct process_report *process);
