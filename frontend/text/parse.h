#ifndef FRONTEND_TEXT_PARSE_H
#define FRONTEND_TEXT_PARSE_H

#include "frontend/frontend.h"

/* Reads the IR's text form. `options` may be NULL. A failure names the line. */
restride_status graph_parse(const char *source, const struct import_options *options, struct graph **graph);

#endif
