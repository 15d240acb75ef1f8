/* The host API: load a model, make a request, give it inputs, run it.
 *
 * A function that fails returns a status other than RESTRIDE_OK and leaves the cause in restride_last_error(). A model
 * may be used from any number of threads at once, and a request from one at a time. */
#ifndef RESTRIDE_RESTRIDE_H
#define RESTRIDE_RESTRIDE_H

#include "restride/custom_op.h"
#include "restride/types.h"

#ifdef __cplusplus
extern "C" {
#endif

/* A struct of zeros that knows its size. C++ has designators only from C++20 on, and warns of the fields left out. */
/* clang-format off */
#ifdef __cplusplus
#define RESTRIDE_SIZED(type) [] { auto sized = type(); sized.struct_size = sizeof sized; return sized; }()
#else
#define RESTRIDE_SIZED(type) {.struct_size = sizeof(type)}
#endif
/* clang-format on */

typedef struct restride_model restride_model;
typedef struct restride_request restride_request;

RESTRIDE_API const char *restride_version(void);

/* The message of this thread's last failure. */
RESTRIDE_API const char *restride_last_error(void);

/* Frees a text that the library returned. */
RESTRIDE_API void restride_text_free(char *text);

RESTRIDE_API const char *restride_type_name(restride_type type);

/* "auto", "planar", "channels-last", "blocked8" or "blocked16"; NULL for any other value. */
RESTRIDE_API const char *restride_layout_name(restride_layout layout);

/* Tensors */

typedef struct restride_tensor {
    restride_type type;
    restride_shape shape;
    void *data;
    /* NULL for dense row-major data, which inputs must be. Otherwise the stride of each axis, in elements. */
    const int64_t *strides;
} restride_tensor;

/* Allocates dense, zeroed data for the type and shape in `tensor`. */
RESTRIDE_API restride_status restride_tensor_allocate(restride_tensor *tensor);

/* Reads a NumPy .npy file or an ONNX TensorProto, told apart by content. */
RESTRIDE_API restride_status restride_tensor_read(const char *path, restride_tensor *tensor);

/* Writes a TensorProto called `name` if the path ends in ".pb", and .npy otherwise: the whole file or nothing. */
RESTRIDE_API restride_status restride_tensor_write(const char *path, const char *name, const restride_tensor *tensor);

/* Frees the data from restride_tensor_allocate, or from restride_tensor_read with its strings. */
RESTRIDE_API void restride_tensor_free(restride_tensor *tensor);

/* Memory for a host's inputs and outputs, aligned to a cache line and not initialised. Like a tensor's, it counts
 * against the default memory budget and no model's own. Freeing gives the pages back to the system. */
RESTRIDE_API restride_status restride_buffer_allocate(size_t bytes, void **buffer);
RESTRIDE_API void restride_buffer_free(void *buffer);

/* The element at a row-major position, converted from or to a double. A string gives NaN. */
RESTRIDE_API double restride_tensor_get(const restride_tensor *tensor, size_t position);
RESTRIDE_API void restride_tensor_set(restride_tensor *tensor, size_t position, double value);

/* The same of a tensor of strings, and never NULL. */
RESTRIDE_API const char *restride_tensor_string(const restride_tensor *tensor, size_t position);

/* What a value of any container holds. */
typedef struct restride_items {
    restride_tensor *tensors;
    int64_t length; /* 1 for a tensor, and -1 for an optional without an element */
} restride_items;

/* Reads an ONNX SequenceProto or OptionalProto. A file does not say which it is, so `container` does. For any container
 * the file may also be one that restride_tensor_read takes, and is then the only item. */
RESTRIDE_API restride_status restride_items_read(const char *path, restride_container container, restride_items *items);

/* Writes a SequenceProto or an OptionalProto called `name`, of dense items, to a path that ends in ".pb": the whole
 * file or nothing. For RESTRIDE_TENSOR it is restride_tensor_write. */
RESTRIDE_API restride_status restride_items_write(const char *path, const char *name, restride_container container,
                                                  const restride_items *items);

/* Frees the list and the data from restride_items_read. */
RESTRIDE_API void restride_items_free(restride_items *items);

/* Options */

typedef enum restride_split_mode {
    RESTRIDE_SPLIT_AUTO = 0,
    RESTRIDE_SPLIT_VIEW = 1,
    RESTRIDE_SPLIT_COPY = 2,
} restride_split_mode;

#define RESTRIDE_OPEN_DIM (-2)

/* Fixes the dims of an input. A dim of -1 stays as the model has it, and RESTRIDE_OPEN_DIM takes any size. */
typedef struct restride_input_shape {
    const char *name; /* NULL for a model's only input */
    restride_shape shape;
} restride_input_shape;

/* Forces the layout or the kernel of the node that a source node became. */
typedef struct restride_node_override {
    const char *node;
    restride_layout layout; /* RESTRIDE_LAYOUT_AUTO leaves it free */
    const char *kernel;     /* NULL leaves it free */
} restride_node_override;

/* Gives the node that a source node became another precision than the model's. */
typedef struct restride_node_precision {
    const char *node;
    restride_precision precision;
} restride_node_precision;

typedef enum restride_log_level {
    RESTRIDE_LOG_DEBUG = 0,   /* each new plan */
    RESTRIDE_LOG_INFO = 1,    /* loading */
    RESTRIDE_LOG_WARNING = 2, /* what makes a model slow */
} restride_log_level;

/* Start from RESTRIDE_OPTIONS_INIT; NULL stands for the defaults. Only the custom operators, and the contexts of the
 * thread pool and the log, must outlive the call. */
typedef struct restride_options {
    size_t struct_size;
    int32_t threads; /* 0: one for each core that the process may use, in a pool that such models share */
    /* NULL or "auto", "avx512-bf16", "avx512-vnni", "avx512", "avx-vnni", "avx2", "neon-bf16", "neon-i8mm", "neon-dot",
     * "neon" or "portable"; or "amx", which "auto" never chooses */
    const char *isa;
    restride_layout layout;
    restride_split_mode split;
    bool strided_outputs; /* see restride_request_output */
    const restride_input_shape *shapes;
    size_t shape_count;
    const restride_node_override *overrides;
    size_t override_count;
    const restride_custom_op *const *custom_ops;
    size_t custom_op_count;
    const char *const *extensions; /* paths of shared libraries that define restride_extension_ops */
    size_t extension_count;
    const char *const *outputs; /* names of any tensors, which take the place of the model's outputs */
    size_t output_count;
    /* The threads are dealt out among so many streams, and each request runs in the one that had the fewest when it was
     * made. 0: as the hint says. */
    int32_t streams;
    restride_hint hint;
    const restride_thread_pool *thread_pool; /* if not NULL, the library starts no threads */
    const char *plugin;                      /* the path of a plugin, whose kernels compete with the built-in ones */
    /* It may be called from any thread that uses the model, and must not call the library. */
    void (*log)(void *context, restride_log_level level, const char *message);
    void *log_context;
    /* The most bytes that the model and all its requests may hold together. 0 is the default budget, which is what
     * the machine or the container has left, and SIZE_MAX is no limit. A call that needs more fails with
     * RESTRIDE_LIMIT_EXCEEDED, and the model and its requests stay usable. */
    size_t memory_budget;
    /* Another folder that may hold the model's external data or ".bin". Links may lead into it, and a file that is not
     * beside the model is looked for there. */
    const char *weights_folder;
    const char *const *plugins; /* more of them, which follow `plugin` */
    size_t plugin_count;
    /* The machine profile that prices plans: NULL or "auto", "zen", "intel-server", "intel-laptop", "arm", or the path
     * of a file that holds the text of restride_calibrate. */
    const char *machine;
    /* Positions that an attention mask hides are not computed, and are zeros in the outputs. */
    bool skip_padding;
    /* The output "logits" has only its last position. */
    bool last_logits;
    char reserved[6]; /* zeros */
    /* A folder that keeps what loading makes, for later loads to map and processes to share; see restride/cache.h. NULL
     * stands for the environment's RESTRIDE_CACHE_DIR, and "" for none. */
    const char *cache_dir;
    size_t cache_limit;                             /* of the folder, in bytes; 0 is RESTRIDE_DEFAULT_CACHE_LIMIT */
    const restride_node_precision *node_precisions; /* they overrule the next two */
    size_t node_precision_count;
    const char *tuning; /* the path of a file from restride_tuning_text, which takes the place of `precision` */
    restride_precision precision;
    int32_t more_reserved; /* zero; a later version must be able to tell its own fields by the size */
} restride_options;

#define RESTRIDE_OPTIONS_INIT RESTRIDE_SIZED(restride_options)

/* Makes the random operators that have no seed of their own repeatable, in all of the process's models. */
RESTRIDE_API void restride_set_seed(uint64_t seed);

/* Measures a machine profile on the calling thread, in a few seconds. `isa` is as in the options. */
RESTRIDE_API restride_status restride_calibrate(const char *isa, char **text);

/* Models */

typedef struct restride_value_info {
    const char *name;
    restride_type type;
    restride_shape shape;                     /* -1 for a dim, or a rank, that the inputs decide */
    const char *dim_names[RESTRIDE_MAX_RANK]; /* of those dims, where the model names them; else NULL */
    const char *const *other_names;           /* of an input that has several, and then NULL; or NULL */
    restride_container container;             /* the type and shape are those of its tensors */
    /* As an ONNX file spells them, with names such as "?" that tell nothing. Otherwise the rank is -1. */
    restride_shape declared_shape;
    const char *declared_dim_names[RESTRIDE_MAX_RANK];
    /* An input that is a map of this name comes as two vectors: first its keys, and then its values. Otherwise NULL. */
    const char *map_name;
    /* An output that is a sequence of maps comes as a matrix with a column for each of these keys. Otherwise NULL. */
    const restride_tensor *map_keys;
} restride_value_info;

/* Reads a model and optimises it. None of its files stays open or mapped afterwards. Models that are loaded from the
 * same files with the same options share their weights. */
RESTRIDE_API restride_status restride_model_load(const char *path, const restride_options *options,
                                                 restride_model **model);

/* Start from RESTRIDE_MODEL_BYTES_INIT. */
typedef struct restride_model_bytes {
    size_t struct_size;
    const void *data; /* ONNX, or OpenVINO's XML */
    size_t size;
    const void *weights; /* for XML: the ".bin" */
    size_t weights_size;
    /* Where the model would lie. It names it in messages, and other files of the model are looked for beside it. With
     * NULL, a model that needs one is refused, unless it is in the options' weights_folder. */
    const char *path;
} restride_model_bytes;

#define RESTRIDE_MODEL_BYTES_INIT RESTRIDE_SIZED(restride_model_bytes)

/* The same from memory, which is not needed afterwards. */
RESTRIDE_API restride_status restride_model_load_bytes(const restride_model_bytes *bytes,
                                                       const restride_options *options, restride_model **model);

/* For a host that passes an IR on as bytes: reads the ".bin" that loading this XML from its path would read, as a uint8
 * vector for restride_tensor_free. One that is not the model's own gives RESTRIDE_INVALID_MODEL. */
RESTRIDE_API restride_status restride_ir_weights_read(const restride_model_bytes *bytes,
                                                      const restride_options *options, restride_tensor *weights);

/* Free the model's requests first. */
RESTRIDE_API void restride_model_free(restride_model *model);

RESTRIDE_API size_t restride_model_input_count(const restride_model *model);
RESTRIDE_API size_t restride_model_output_count(const restride_model *model);

/* NULL if there is no such index. */
RESTRIDE_API const restride_value_info *restride_model_input(const restride_model *model, size_t index);
RESTRIDE_API const restride_value_info *restride_model_output(const restride_model *model, size_t index);

/* The initializers that an ONNX model also lists as inputs, which a request may feed in place of their values. They are
 * not among the inputs above. NULL if there is no such index. */
RESTRIDE_API size_t restride_model_overridable_count(const restride_model *model);
RESTRIDE_API const restride_value_info *restride_model_overridable(const restride_model *model, size_t index);

/* What a stateful model keeps from one run to the next. NULL if there is no such index. */
RESTRIDE_API size_t restride_model_state_count(const restride_model *model);
RESTRIDE_API const restride_value_info *restride_model_state(const restride_model *model, size_t index);

/* Whether the input is a past of keys or values, which can grow in place. It may have any strides that are not
 * negative, as long as its last axis is dense. */
RESTRIDE_API bool restride_model_input_is_cache(const restride_model *model, size_t index);

typedef struct restride_metadata_entry {
    const char *key, *value;
} restride_metadata_entry;

/* What the file says of the model. Texts that it lacks are "". */
typedef struct restride_metadata {
    const char *graph_name, *producer, *domain, *description;
    int64_t version;
    const restride_metadata_entry *entries;
    size_t entry_count;
} restride_metadata;

RESTRIDE_API const restride_metadata *restride_model_metadata(const restride_model *model);

typedef struct restride_device_info {
    const char *name; /* the processor's */
    const char *isa;
    int32_t threads; /* of all streams together */
    int32_t streams;
} restride_device_info;

RESTRIDE_API const restride_device_info *restride_model_device(const restride_model *model);

/* The machine profile that prices its plans: a built-in one's name, or the path as it was given. */
RESTRIDE_API const char *restride_model_machine(const restride_model *model);

/* Describes a model file without compiling it: its inputs, outputs and operators. If it has unsupported operators,
 * the status is RESTRIDE_UNSUPPORTED and the text, which lists them all, is still returned. */
RESTRIDE_API restride_status restride_describe(const char *path, const restride_options *options, char **text);

/* The names of the passes in their order, from index 0; NULL past the last. */
RESTRIDE_API const char *restride_pass_name(size_t index);

/* The graph in the IR's text form as it is after a pass. The passes that plan need every input's dims. */
RESTRIDE_API restride_status restride_dump_after(const char *path, const restride_options *options, const char *pass,
                                                 char **text);

/* Converting */

typedef enum restride_compression {
    RESTRIDE_COMPRESSION_DEFAULT = 0, /* float16 for OpenVINO IR; none for ONNX, and for ai.onnx.ml */
    RESTRIDE_COMPRESSION_NONE = 1,
    RESTRIDE_COMPRESSION_FLOAT16 = 2,
} restride_compression;

typedef struct restride_convert_input {
    const char *name;     /* NULL for the model's input at this position */
    restride_shape shape; /* a dim of -1 becomes unknown; a rank of -1 keeps the model's shape */
    /* The bounds of the unknown dims, which only OpenVINO IR records. A `most` of 0 is no bound. */
    int64_t least[RESTRIDE_MAX_RANK], most[RESTRIDE_MAX_RANK];
} restride_convert_input;

/* Start from RESTRIDE_CONVERT_OPTIONS_INIT. */
typedef struct restride_convert_options {
    size_t struct_size;
    const char *output_path; /* ends in ".xml" for OpenVINO IR, or in ".onnx" */
    restride_compression compression;
    const restride_convert_input *inputs; /* these come first in the result, in this order */
    size_t input_count;
    bool overwrite_input;                /* without it, writing over one of the model's own files is an error */
    bool (*is_cancelled)(void *context); /* if not NULL, it is asked often while the files are written */
    void *context;
    /* For a name that the user did not give: a symbolic link at the output's path is replaced, and not followed. One at
     * the name of the weights always is. */
    bool replace_link;
} restride_convert_options;

#define RESTRIDE_CONVERT_OPTIONS_INIT RESTRIDE_SIZED(restride_convert_options)

typedef struct restride_convert_result {
    size_t compressed_constants;
    bool has_weights_file; /* the IR's ".bin", or for ONNX past 2 GiB the output's path with ".data" appended */
} restride_convert_result;

/* Writes a model as OpenVINO IR or as ONNX. Of `options` it uses the shapes, the outputs, the weights folder and the
 * custom operators. A failure leaves earlier files as they were. `options` and `result` may be NULL. */
RESTRIDE_API restride_status restride_convert(const char *path, const restride_options *options,
                                              const restride_convert_options *convert_options,
                                              restride_convert_result *result);

/* Requests */

RESTRIDE_API restride_status restride_request_create(restride_model *model, restride_request **request);
RESTRIDE_API void restride_request_free(restride_request *request);

/* The data is neither copied nor written. It must stay valid until the input is set again or the request is freed. It
 * may be an output of this request's last run. An optional input has no element until it is set, and after it is set to
 * NULL. A scalar may be given with axes of size 1. */
RESTRIDE_API restride_status restride_request_set_input(restride_request *request, size_t index,
                                                        const restride_tensor *tensor);

/* The same for an overridable initializer. NULL goes back to the model's value. */
RESTRIDE_API restride_status restride_request_set_overridable(restride_request *request, size_t index,
                                                              const restride_tensor *tensor);

/* The same for a sequence. Only the items' data must stay valid. */
RESTRIDE_API restride_status restride_request_set_input_items(restride_request *request, size_t index,
                                                              const restride_tensor *items, size_t count);

/* Has runs write an output densely into the caller's buffer, which must not overlap an input or another output.
 * Only the presents of a model's caches may all be bound to their own pasts, whose strides they then keep. NULL goes
 * back to a buffer of the request's own. */
RESTRIDE_API restride_status restride_request_set_output(restride_request *request, size_t index, void *data,
                                                         size_t capacity_bytes);

/* Plans for the current inputs without running, so that restride_request_output gives the shapes. Optional, and
 * of no use to a model that runs in stages. */
RESTRIDE_API restride_status restride_request_plan(restride_request *request);

/* The same, and it also takes the memory for the run, that of the outputs which are not bound included. */
RESTRIDE_API restride_status restride_request_prepare(restride_request *request);

RESTRIDE_API restride_status restride_request_run(restride_request *request);

/* Each request has its own states, and a run that fails leaves them as they were. A state holds until the next run or
 * change, and may have strides. Before its first run it has no type, unless it was set. */
RESTRIDE_API restride_status restride_request_state(const restride_request *request, size_t index,
                                                    restride_tensor *tensor);

/* It copies a dense tensor. With NULL, the next run starts from the model's initial value. */
RESTRIDE_API restride_status restride_request_set_state(restride_request *request, size_t index,
                                                        const restride_tensor *tensor);
RESTRIDE_API void restride_request_reset_state(restride_request *request);

/* For a host with a pool of requests: after a run of `chosen`, call it for each one that is idle. That counts as a run
 * of that size, so that one which huge inputs left large gives its memory back, and with it its outputs. */
RESTRIDE_API void restride_request_stand_by(restride_request *idle, const restride_request *chosen);

/* While it is on, a run of the request ends soon with RESTRIDE_CANCELLED, and its outputs hold anything. Unlike the
 * rest, this may be called from any thread, and from a signal handler, also during a run. */
RESTRIDE_API void restride_request_set_cancelled(restride_request *request, bool on);

/* Keeps the calling thread, which works on the request's runs too, on the cores of the request's stream from now on.
 * Call it before the first run, so that the request's memory lies near them. Nothing else changes a caller's affinity.
 */
RESTRIDE_API restride_status restride_request_enter_stream(restride_request *request);

/* An output stays valid until the request is planned, prepared, run or freed. With `strided_outputs` it may be a
 * read-only view of an input or of a weight, and then it is valid only while that input's data is, and changes with it.
 */
RESTRIDE_API restride_status restride_request_output(const restride_request *request, size_t index,
                                                     restride_tensor *tensor);

/* The number of tensors in an output of any container: 1 for a tensor, and -1 for an optional without an element. */
RESTRIDE_API restride_status restride_request_output_length(const restride_request *request, size_t index,
                                                            int64_t *length);
RESTRIDE_API restride_status restride_request_output_item(const restride_request *request, size_t index,
                                                          size_t position, restride_tensor *tensor);

/* With `strided_outputs`, this keeps a cache's present valid and unchanged beyond the request's next run, and beyond
 * the request. It gives NULL for any other output. Release it, from any thread, before the model is freed. */
typedef struct restride_hold restride_hold;
RESTRIDE_API restride_hold *restride_request_hold_output(const restride_request *request, size_t index);
RESTRIDE_API void restride_hold_release(restride_hold *hold);

/* While profiling is on, steps run one at a time and are timed. Turning it on clears the times. */
RESTRIDE_API void restride_request_set_profiling(restride_request *request, bool on);

typedef enum restride_report {
    RESTRIDE_REPORT_TEXT = 0,            /* the steps */
    RESTRIDE_REPORT_JSON = 1,            /* the steps and the explanations */
    RESTRIDE_REPORT_EXECUTION_GRAPH = 2, /* OpenVINO's XML */
    RESTRIDE_REPORT_DOT = 3,
    RESTRIDE_REPORT_HTML = 4,
    RESTRIDE_REPORT_EXPLANATION = 5, /* where the time goes, and the reason for each copy */
    RESTRIDE_REPORT_PROFILE = 6,     /* a table of the steps' times */
    RESTRIDE_REPORT_TRACE = 7,       /* the same times as a Chrome trace, which Perfetto opens */
} restride_report;

/* Reports on the plan for the current inputs, with the mean time of each step if runs were profiled. A model that runs
 * in stages is run for it, and the report has the steps that this run reached, each once. */
RESTRIDE_API restride_status restride_request_report(restride_request *request, restride_report report, char **text);

#ifdef __cplusplus
}
#endif

#endif
