/* Reads OpenVINO's IR, versions 10 and 11. The weights are in the .bin file beside the source. */
#ifndef FRONTEND_OPENVINO_OPENVINO_H
#define FRONTEND_OPENVINO_OPENVINO_H

#include "frontend/frontend.h"
#include "frontend/summary.h"

restride_status openvino_import(struct byte_source *source, const struct import_options *options,
                                struct model_summary *summary, struct graph **graph);

#endif
