/* The pieces of the JSON documents that the commands write. docs/cli.md promises how they may change. */
#ifndef TOOLS_CLI_JSON_WRITER_H
#define TOOLS_CLI_JSON_WRITER_H

#include "support.h"

/* An opening brace and the members that say what this is, such as "restride-diff", and which build wrote it. */
void open_json_document(FILE *stream, const char *format);

/* NULL, and a number that is not finite, are null. */
void print_json_string(FILE *stream, const char *string);
void print_json_number(FILE *stream, double number);

/* A comma and then a member of an object. */
void print_string_member(FILE *stream, const char *key, const char *string);
void print_known_member(FILE *stream, const char *key, const char *string); /* "" is null too */
void print_strings_member(FILE *stream, const char *key, const char *const *strings, size_t count);
void print_number_member(FILE *stream, const char *key, double number);
void print_boolean_member(FILE *stream, const char *key, bool truth);

#endif
