/* Files that hold one tensor: NumPy's .npy and ONNX's TensorProto. A failure names the file. */
#ifndef SERIALIZE_TENSOR_FILE_H
#define SERIALIZE_TENSOR_FILE_H

#include "restride/restride.h"

/* Tells the formats apart by content. The data is dense, and memory_free frees it. */
restride_status tensor_file_read(const char *path, restride_tensor *tensor);

/* The same from a file's bytes. `name` stands for them in messages. */
restride_status tensor_file_read_bytes(const char *name, const void *bytes, size_t size, restride_tensor *tensor);

/* Writes a TensorProto called `name` (which may be NULL) if the path ends in ".pb", and .npy otherwise. */
restride_status tensor_file_write(const char *path, const char *name, const restride_tensor *tensor);

/* The bytes of the tensor's dense elements. It fails unless the type and the shape are valid. */
restride_status tensor_dense_bytes(const restride_tensor *tensor, size_t *bytes);

/* How many elements from its data a row-major position of the tensor lies. */
int64_t tensor_element_offset(const restride_tensor *tensor, size_t position);
const char *tensor_string(const restride_tensor *tensor, size_t position);

#endif
