#ifndef SERIALIZE_OPENVINO_WRITER_H
#define SERIALIZE_OPENVINO_WRITER_H

#include "serialize/exporter.h"

/* Writes IR version 11: the .xml at the options' path and the .bin beside it, both or neither. */
restride_status openvino_write(struct graph *graph, const struct export_options *options, struct export_result *result);

#endif
