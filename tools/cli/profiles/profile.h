/* A saved profile of any engine, as a list of steps. difference.h compares two of them. */
#ifndef TOOLS_CLI_PROFILES_PROFILE_H
#define TOOLS_CLI_PROFILES_PROFILE_H

#include "../support.h"

/* No string is NULL: what a format does not say is "". */
struct profile_step {
    const char *name, *op, *kernel;
    const char *layout;         /* of the first output, named as in --layout where that has a name for it */
    struct string_list sources; /* the model's nodes; for an inserted step, the one tensor or node that it serves */
    struct string_list aliases; /* what another engine may call it, such as its outputs' names */
    bool is_inserted;           /* by the engine, as a Reorder is */
    bool executed;              /* false for a view */
    double copied_bytes;        /* of a step that only copies; else 0 */
    double microseconds;        /* in one inference; 0 if it did not run or was not timed */
};

/* Whose words the file uses: kernels can be compared only within one of these. */
enum profile_dialect { DIALECT_RESTRIDE, DIALECT_ONNX_RUNTIME, DIALECT_OPENVINO };

struct profile {
    const char *path;
    const char *format; /* "ONNX Runtime profile" */
    enum profile_dialect dialect;
    const char *cpu, *isa, *version; /* "" if the file does not say */
    int32_t threads;                 /* likewise 0 */
    const char *inputs;              /* "x float32[1,3,8,8], ...", likewise "" */
    bool has_times;                  /* false for a plan that was saved without running it */
    struct profile_step *steps;      /* in the order of running */
    size_t step_count;
    struct string_list strings; /* owns all of the above */
};

/* Reads Restride's JSON (of `dump` or of `bench --profile`) or Chrome trace, ONNX Runtime's profile, or OpenVINO's
 * counters or execution graph, told apart by content. On failure it has complained. Free the profile in either case. */
bool profile_read(const char *path, struct profile *profile);

/* The same from memory. `path` names it in messages. */
bool profile_parse(const char *path, const void *bytes, size_t size, struct profile *profile);

/* A zeroed profile may be freed too. */
void profile_free(struct profile *profile);

#endif
