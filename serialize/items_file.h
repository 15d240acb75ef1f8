/* Files that hold a sequence or an optional: ONNX's SequenceProto and OptionalProto. A failure names the file. */
#ifndef SERIALIZE_ITEMS_FILE_H
#define SERIALIZE_ITEMS_FILE_H

#include "restride/restride.h"

/* These do what restride_items_read, restride_items_write and restride_items_free promise. */
restride_status items_file_read(const char *path, restride_container container, restride_items *items);
restride_status items_file_write(const char *path, const char *name, restride_container container,
                                 const restride_items *items);
void items_free(restride_items *items);

#endif
