/* Reads JSON with Jansson, also where another program has left the names in it unescaped. */
#ifndef TOOLS_CLI_JSON_READER_H
#define TOOLS_CLI_JSON_READER_H

#include "support.h"

#include <jansson.h>

/* UTF-8's, with which some editors start a file. */
char *skip_byte_order_mark(char *text);

/* Returns the root, for json_decref; or NULL after a complaint that names `path`. */
json_t *parse_json(const char *path, const char *text);

/* For a text that is one long array: hands over each item in turn and forgets it. It stops when `take` fails. */
bool parse_json_items(const char *path, const char *text, bool (*take)(const json_t *item, void *context),
                      void *context);

/* The same for the JSON report of a request. */
json_t *request_plan_as_json(restride_request *request);

/* These take NULL, and a value of another kind, as an empty object. */
const char *string_member(const json_t *object, const char *key); /* or "" */
double number_member(const json_t *object, const char *key);      /* or NAN */

#endif
