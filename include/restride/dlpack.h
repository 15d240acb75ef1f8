/* Tensors to and from DLPack, without a copy. `dl_tensor` points to a DLTensor of <dlpack/dlpack.h>, which the library
 * does not need. Whoever owned the data still does. */
#ifndef RESTRIDE_DLPACK_H
#define RESTRIDE_DLPACK_H

#include "restride/restride.h"

#ifdef __cplusplus
extern "C" {
#endif

/* The tensor must be on the CPU. The result's strides are the DLTensor's own. */
RESTRIDE_API restride_status restride_tensor_from_dlpack(const void *dl_tensor, restride_tensor *tensor);

/* The DLTensor's shape and strides point into `tensor`. */
RESTRIDE_API restride_status restride_tensor_to_dlpack(const restride_tensor *tensor, void *dl_tensor);

/* As restride_request_set_input and restride_request_set_output. Both must be dense and row-major, and the output must
 * have the model's type. */
RESTRIDE_API restride_status restride_request_set_dlpack_input(restride_request *request, size_t index,
                                                               const void *dl_tensor);
RESTRIDE_API restride_status restride_request_set_dlpack_output(restride_request *request, size_t index,
                                                                const void *dl_tensor);

#ifdef __cplusplus
}
#endif

#endif
