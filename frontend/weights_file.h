/* The files that hold a model's weights: ONNX's external data and an IR's ".bin". */
#ifndef FRONTEND_WEIGHTS_FILE_H
#define FRONTEND_WEIGHTS_FILE_H

#include "frontend/frontend.h"

/* `location` is relative to the model's folder, and has no "." or "..". `options` may be NULL. */
restride_status open_weights_file(struct byte_source *model, const struct import_options *options, const char *location,
                                  struct byte_source **weights);

/* Those that came with a model in memory, or else the file that is named after the model. */
restride_status open_ir_weights(struct byte_source *model, const struct import_options *options,
                                struct byte_source **weights);

/* Loads a constant of bools from its file, where any byte may stand for true. Others stay as they are. */
restride_status normalize_bool_constant(struct value *value);

#endif
