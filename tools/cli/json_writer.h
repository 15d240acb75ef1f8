/* The values of the JSON documents that the commands write with Jansson. docs/cli.md promises how they may change. */
#ifndef TOOLS_CLI_JSON_WRITER_H
#define TOOLS_CLI_JSON_WRITER_H

#include "support.h"

#include <jansson.h>

/* An object with the members that say what this is, such as "restride-diff", and which build wrote it. */
json_t *new_json_document(const char *format);

/* Prints the document, and releases it. */
void print_json_document(FILE *stream, json_t *document);

/* NULL is null. Bytes that are not UTF-8, which Jansson refuses, become \xNN. */
json_t *new_string(const char *string);
json_t *new_known_string(const char *string); /* "" is null too */
json_t *new_strings(const char *const *strings, size_t count);

/* What is not finite is null. */
json_t *new_number(double number);

/* 0, for a count that is not known, is null. */
json_t *new_known_count(int64_t count);

#endif
