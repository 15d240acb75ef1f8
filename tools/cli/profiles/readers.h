/* One reader for each format, and what they share. A reader that fails has complained. */
#ifndef TOOLS_CLI_PROFILES_READERS_H
#define TOOLS_CLI_PROFILES_READERS_H

#include "profile.h"

/* The text is UTF-8 up to a zero byte, and the reader may write in it. */
typedef bool profile_reader(char *text, struct profile *profile);

profile_reader read_restride_json, read_onnx_runtime_profile, read_counters, read_execution_graph;

bool complain_of_foreign_file(const struct profile *profile, const char *detail);

/* A copy that lives as long as the profile. */
const char *profile_keep(struct profile *profile, const char *string);
const char *profile_keep_part(struct profile *profile, const char *start, size_t length);

/* Copies the strings. The result is valid until the next step is added; it is NULL, with a complaint, past the limit.
 */
struct profile_step *profile_add_step(struct profile *profile, const char *name, const char *op, const char *kernel);

/* Marks a step as inserted, for the tensor or node that OpenVINO or Restride has named it after. */
void mark_as_inserted(struct profile *profile, struct profile_step *step);

/* "NAME (input)", for the tensor that a node reads where the profile has no name for it. */
const char *input_of(struct profile *profile, const char *node);

/* Refuses what is negative, or so large that sums of it could overflow. */
bool is_plausible_time(double microseconds);

#endif
