#include "hosts/onnxruntime/host.h"

#include <limits.h>
#include <stdarg.h>
#include <stdio.h>

enum { OLDEST_VERSION = 23, NEWEST_VERSION = ORT_API_VERSION < 24 ? ORT_API_VERSION : 24, LONGEST_MESSAGE = 2048 };

const OrtApi *ort;
uint32_t ort_version;
unsigned long ort_release;

OrtStatus *connect_to_host(const OrtApiBase *base)
{
    /* Asking for a table that is too new makes ONNX Runtime print a complaint, so its release is read first. */
    const char *release = base->GetVersionString();
    ort_release = strncmp(release, "1.", 2) == 0 ? strtoul(release + 2, NULL, 10) : ULONG_MAX;
    ort_version = ort_release < NEWEST_VERSION ? (uint32_t)ort_release : NEWEST_VERSION;
    ort = ort_version >= OLDEST_VERSION ? base->GetApi(ort_version) : NULL;
    if (ort)
        return NULL;
    ort = base->GetApi(1);
    return failure(ORT_FAIL, "it needs ONNX Runtime 1.%d or later, but this is %s", OLDEST_VERSION, release);
}

OrtStatus *failure(OrtErrorCode code, const char *format, ...)
{
    char message[LONGEST_MESSAGE] = "Restride: ";
    const size_t length = strlen(message);
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(message + length, sizeof message - length, format, arguments);
    va_end(arguments);
    return ort->CreateStatus(code, message);
}

OrtStatus *status_of(restride_status status)
{
    if (status == RESTRIDE_OK)
        return NULL;
    /* Never ORT_EP_FAIL, on which Python would drop the provider and run again. */
    return failure(status == RESTRIDE_INVALID_ARGUMENT ? ORT_INVALID_ARGUMENT : ORT_FAIL, "%s", restride_last_error());
}

bool succeeded(OrtStatus *status)
{
    if (!status)
        return true;
    ort->ReleaseStatus(status);
    return false;
}

bool is_logged(const OrtLogger *logger, OrtLoggingLevel level)
{
    OrtLoggingLevel least;
    return logger && succeeded(ort->Logger_GetLoggingSeverityLevel(logger, &least)) && level >= least;
}

void log_text(const OrtLogger *logger, OrtLoggingLevel level, const char *text)
{
    if (is_logged(logger, level))
        succeeded(ort->Logger_LogMessage(logger, level, text, ORT_TSTR("restride"), 0, PROVIDER_NAME));
}

void log_info(const OrtLogger *logger, const char *format, ...)
{
    char message[LONGEST_MESSAGE];
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    log_text(logger, ORT_LOGGING_LEVEL_INFO, message);
}

union scratch_block {
    union scratch_block *older;
    max_align_t alignment;
};

void *scratch_zeroed(struct scratch *scratch, size_t count, size_t size)
{
    if (count > (SIZE_MAX - sizeof(union scratch_block)) / size)
        return NULL;
    union scratch_block *block = calloc(1, sizeof *block + count * size);
    if (!block)
        return NULL;
    block->older = scratch->newest;
    scratch->newest = block;
    return block + 1;
}

void scratch_free(struct scratch *scratch)
{
    while (scratch->newest) {
        union scratch_block *block = scratch->newest;
        scratch->newest = block->older;
        free(block);
    }
}

static OrtStatus *read_type_and_shape(const OrtTensorTypeAndShapeInfo *info, restride_tensor *tensor)
{
    ONNXTensorElementDataType type;
    size_t rank;
    TRY(ort->GetTensorElementType(info, &type));
    TRY(ort->GetDimensionsCount(info, &rank));
    if (rank > RESTRIDE_MAX_RANK)
        return failure(ORT_FAIL, "rank %zu is past the limit of %d", rank, RESTRIDE_MAX_RANK);
    *tensor = (restride_tensor){(restride_type)type, {.rank = (int32_t)rank}};
    if (!restride_type_bits(tensor->type))
        return failure(ORT_FAIL, "ONNX's element type %d is not supported", (int)type);
    return ort->GetDimensions(info, tensor->shape.dims, rank);
}

OrtStatus *tensor_of(const OrtValue *value, restride_tensor *tensor)
{
    OrtTensorTypeAndShapeInfo *info;
    if (!value)
        return failure(ORT_FAIL, "ONNX Runtime gave no tensor where one is needed");
    TRY(ort->GetTensorTypeAndShape(value, &info));
    OrtStatus *status = read_type_and_shape(info, tensor);
    ort->ReleaseTensorTypeAndShapeInfo(info);
    TRY(status);
    const void *data;
    TRY(ort->GetTensorData(value, &data));
    tensor->data = (void *)data;
    return NULL;
}
