/* Reads a model in any of the formats into the IR. */
#ifndef FRONTEND_FRONTEND_H
#define FRONTEND_FRONTEND_H

#include "ir/graph.h"
#include "restride/restride.h"

/* How the initializers that are also inputs come out. */
enum overridable_import {
    AS_CONSTANTS,
    AS_INPUTS,
    AS_INPUTS_UNLESS_WEIGHTS, /* as constants if any is large, since other engines would then be slow */
};

struct import_options {
    const restride_input_shape *shapes;
    size_t shape_count;
    const restride_custom_op *const *custom_ops;
    size_t custom_op_count;
    const restride_input_shape *whole_shapes; /* as `shapes`, but a dim of -1 becomes unknown; all have names */
    size_t whole_shape_count;
    const char *const *outputs;
    size_t output_count;
    struct shortcuts shortcuts;
    bool forbids_assumptions; /* see ir/dim.h */
    enum overridable_import overridables;
    const restride_model_bytes *bytes; /* of a model in memory; the frontend sets it */
    const char *weights_path;          /* if not NULL, it replaces the file of weights that the model names */
    const char *weights_folder;        /* as in restride_options */
    bool only_describes;               /* so the elements of large constants do not matter */
    /* If not NULL, it is shown each file beside the model as that is opened. */
    restride_status (*note_file)(void *context, const char *location, struct byte_source *file);
    void *note_context;
};

/* A file, or else one of the two. */
struct model_source {
    const char *name; /* the file's path */
    const restride_model_bytes *bytes;
    const struct Onnx__Model *built;
    struct byte_source *opened; /* NULL, or the file or the bytes if they are open already */
};

/* Not for a host's graph. */
restride_status model_source_open(const struct model_source *from, struct byte_source **source);

/* The format follows from the path's ending: ".rir" is the IR's text form, ".xml" OpenVINO's IR, and anything else
 * ONNX. A failure names the file. Large constants stay in their files, which the graph keeps open until they are loaded
 * or discarded. */
restride_status frontend_import(const char *path, const struct import_options *options, struct graph **graph);

/* Bytes are XML if they start like it, unless their path's ending says otherwise. */
restride_status frontend_import_from(const struct model_source *source, const struct import_options *options,
                                     struct graph **graph);

/* A writer's check, whose context is the import options with the custom operators. Reading infers more of a body than
 * its source may have stated, and a format may need higher ranks, so no writer can foresee all that would not load. */
struct written_model;
restride_status frontend_check_written(const struct written_model *written, const void *options);

/* Appends what restride_describe tells. With RESTRIDE_UNSUPPORTED the text is complete all the same. */
restride_status frontend_describe(const char *path, const struct import_options *options, struct text *text);

#endif
