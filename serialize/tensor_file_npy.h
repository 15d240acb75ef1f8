/* The header of NumPy's .npy format. */
#ifndef SERIALIZE_TENSOR_FILE_NPY_H
#define SERIALIZE_TENSOR_FILE_NPY_H

#include "base/platform/file.h"
#include "base/text.h"

struct npy_header {
    restride_type type;
    restride_shape shape;
    bool is_big_endian, is_fortran_order;
    uint64_t data_offset;
};

bool npy_has_magic(const struct byte_source *source);

/* Reads versions 1 to 3. */
restride_status npy_read_header(const struct byte_source *source, struct npy_header *header);

/* Appends a header of version 1, for little-endian data in row-major order. */
restride_status npy_format_header(restride_type type, const restride_shape *shape, struct text *header);

#endif
