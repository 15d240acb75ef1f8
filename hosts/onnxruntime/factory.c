/* The library's entry points, and the factory that offers the CPU as a device. */
#include "hosts/onnxruntime/provider.h"

/* NOLINTBEGIN(readability-identifier-naming): ONNX Runtime looks for these names */
RESTRIDE_API OrtStatus *CreateEpFactories(const char *registered_name, const OrtApiBase *base, const OrtLogger *logger,
                                          OrtEpFactory **factories, size_t capacity, size_t *count);
RESTRIDE_API OrtStatus *ReleaseEpFactory(OrtEpFactory *factory);
/* NOLINTEND(readability-identifier-naming) */

static const char *get_name(const OrtEpFactory *factory)
{
    (void)factory;
    return PROVIDER_NAME;
}

static const char *get_vendor(const OrtEpFactory *factory)
{
    (void)factory;
    return "Restride";
}

static uint32_t get_vendor_id(const OrtEpFactory *factory)
{
    (void)factory;
    return 0;
}

static const char *get_version(const OrtEpFactory *factory)
{
    (void)factory;
    return restride_version();
}

static bool is_stream_aware(const OrtEpFactory *factory)
{
    (void)factory;
    return false;
}

/* Tensors stay in ONNX Runtime's own memory. */
static OrtStatus *create_data_transfer(OrtEpFactory *factory, OrtDataTransferImpl **transfer)
{
    (void)factory;
    *transfer = NULL;
    return NULL;
}

static OrtStatus *get_supported_devices(OrtEpFactory *factory, const OrtHardwareDevice *const *hardware,
                                        size_t hardware_count, OrtEpDevice **devices, size_t capacity, size_t *count)
{
    *count = 0;
    for (size_t i = 0; i < hardware_count && capacity; i++)
        if (ort->HardwareDevice_Type(hardware[i]) == OrtHardwareDeviceType_CPU) {
            TRY(ort->GetEpApi()->CreateEpDevice(factory, hardware[i], NULL, NULL, devices));
            *count = 1;
            break;
        }
    return NULL;
}

static OrtStatus *create_provider(OrtEpFactory *factory, const OrtHardwareDevice *const *hardware,
                                  const OrtKeyValuePairs *const *metadata, size_t device_count,
                                  const OrtSessionOptions *session, const OrtLogger *logger, OrtEp **ep)
{
    (void)factory;
    (void)hardware;
    (void)metadata;
    (void)device_count;
    return provider_create(session, logger, ep);
}

static void release_provider(OrtEpFactory *factory, OrtEp *ep)
{
    (void)factory;
    provider_free(ep);
}

OrtStatus *CreateEpFactories(const char *registered_name, const OrtApiBase *base, const OrtLogger *logger,
                             OrtEpFactory **factories, size_t capacity, size_t *count)
{
    (void)registered_name;
    (void)logger;
    *count = 0;
    TRY(connect_to_host(base));
    if (!capacity)
        return failure(ORT_INVALID_ARGUMENT, "there is no room for a factory");
    TRY_ALLOC(*factories = malloc(sizeof **factories));
    **factories = (OrtEpFactory){.ort_version_supported = ort_version,
                                 .GetName = get_name,
                                 .GetVendor = get_vendor,
                                 .GetVendorId = get_vendor_id,
                                 .GetVersion = get_version,
                                 .GetSupportedDevices = get_supported_devices,
                                 .CreateEp = create_provider,
                                 .ReleaseEp = release_provider,
                                 .CreateDataTransfer = create_data_transfer,
                                 .IsStreamAware = is_stream_aware};
    *count = 1;
    return NULL;
}

OrtStatus *ReleaseEpFactory(OrtEpFactory *factory)
{
    free(factory);
    return NULL;
}
