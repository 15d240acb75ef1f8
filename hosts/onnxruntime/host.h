/* ONNX Runtime as the provider sees it: its table of functions, its statuses and its logger. */
#ifndef HOSTS_ONNXRUNTIME_HOST_H
#define HOSTS_ONNXRUNTIME_HOST_H

#include "restride/restride.h"

#include <onnxruntime_c_api.h>

#define PROVIDER_NAME "RestrideExecutionProvider"

/* Set when the library is registered. The version is the newest that both sides know. */
extern const OrtApi *ort;
extern uint32_t ort_version;
extern unsigned long ort_release; /* 24 for 1.24.2 */

OrtStatus *connect_to_host(const OrtApiBase *base);

#define TRY(call)                                                                                                      \
    do {                                                                                                               \
        OrtStatus *status_ = (call);                                                                                   \
        if (status_)                                                                                                   \
            return status_;                                                                                            \
    } while (0)

#define TRY_RESTRIDE(call) TRY(status_of(call))
#define TRY_ALLOC(pointer) TRY((pointer) ? NULL : failure(ORT_FAIL, "out of memory"))
#define TRY_NEW(pointer, scratch, count) TRY_ALLOC((pointer) = scratch_zeroed(scratch, count, sizeof *(pointer)))

/* Reads one of ONNX Runtime's lists, such as (Node, Inputs), into scratch memory. */
#define TRY_LIST(Owner, Items, owner, scratch, items, count)                                                           \
    do {                                                                                                               \
        TRY(ort->Owner##_GetNum##Items(owner, &(count)));                                                              \
        TRY_NEW(items, scratch, count);                                                                                \
        TRY(ort->Owner##_Get##Items(owner, items, count));                                                             \
    } while (0)

__attribute__((format(PRINTF_DIALECT, 2, 3))) OrtStatus *failure(OrtErrorCode code, const char *format, ...);
OrtStatus *status_of(restride_status status);

/* Releases the status. */
bool succeeded(OrtStatus *status);

bool is_logged(const OrtLogger *logger, OrtLoggingLevel level);
void log_text(const OrtLogger *logger, OrtLoggingLevel level, const char *text);
__attribute__((format(PRINTF_DIALECT, 2, 3))) void log_info(const OrtLogger *logger, const char *format, ...);

/* Allocations that are freed together. Start from zero. */
struct scratch {
    union scratch_block *newest;
};

void *scratch_zeroed(struct scratch *scratch, size_t count, size_t size);
void scratch_free(struct scratch *scratch);

/* The result borrows the value's data. */
OrtStatus *tensor_of(const OrtValue *value, restride_tensor *tensor);

#endif
