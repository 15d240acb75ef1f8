/* The plugin ABI. A plugin offers kernels for nodes, and binds the chosen ones to sizes and strides. The host chooses
 * among the offers of all plugins by cost, and one executor runs the tasks of them all.
 *
 * Costs are estimates in nanoseconds on one core. They must not depend on the number of threads, or results would.
 *
 * Within a version, a struct that has a struct_size may grow at its end. A reader takes the fields that the writer's
 * struct lacks for zero, and ignores those that it does not know. The other structs change only with the version. */
#ifndef RESTRIDE_PLUGIN_H
#define RESTRIDE_PLUGIN_H

#include "restride/op_ids.h"
#include "restride/types.h"

#ifdef __cplusplus
extern "C" {
#endif

/* The versions that this release serves. */
#define RESTRIDE_PLUGIN_ABI_VERSION 2
#define RESTRIDE_OLDEST_PLUGIN_ABI_VERSION 2

/* The graph. Nodes and values hold only during a call. Their names and attributes last as long as the model. */

typedef struct restride_node restride_node;

typedef struct restride_value {
    size_t struct_size;
    const char *name;
    restride_type type;
    restride_shape shape;
    bool is_constant;
    /* Of a Conv's constant weights: some filter holds only small multiples of 1/256. Its direct sums over such data are
     * exact, and models count with them, so a kernel must not transform it. */
    bool has_exact_filter;
    /* Dense elements, if known while planning: always for an input that decides a shape and for a constant of up to
     * RESTRIDE_SMALL_CONSTANT_BYTES. Larger constants are read through the binder. */
    const void *data;
    const restride_node *producer;      /* NULL for inputs and constants */
    const restride_node *sole_consumer; /* NULL unless one node alone uses the value and it is no output of the graph */
    /* Of a MatMul's or a Conv's large float32 weights: float16 or bfloat16 if that holds them all without loss. For any
     * other value it is `type`. */
    restride_type narrowest_type;
} restride_value;

#define RESTRIDE_SMALL_CONSTANT_BYTES 4096

struct restride_node {
    size_t struct_size;
    restride_op_id op_id;
    const char *op; /* as in the IR's text form */
    const char *name;
    restride_attrs attrs; /* every attribute of the operator, with defaults filled in */
    size_t input_count;
    size_t output_count;
    const restride_value *const *inputs;  /* NULL for an omitted one */
    const restride_value *const *outputs; /* NULL for an omitted one */
    restride_precision precision;         /* bfloat16 lets a kernel round the factors of its products */
};

/* Offers */

/* How far an operand may depart from being dense in its layout. The stride of an axis of size 1 is never looked at. */
typedef enum restride_spacing {
    RESTRIDE_DENSE = 0,
    /* The spatial axes (2 and up) still merge into one axis of pixels. The batch stride is free, and so is the stride
     * between channels (planar), pixels (channels-last) or blocks (blocked): what a channel range of a dense tensor
     * has. */
    RESTRIDE_CHANNEL_GAPS = 1,
    /* Only the layout's innermost axis must be contiguous: the last one, the channels, or the lanes of a block. */
    RESTRIDE_INNER_CONTIGUOUS = 2,
    /* Any strides. The layout only says whether the channels are blocked, and by how many. */
    RESTRIDE_ANY_STRIDES = 3,
} restride_spacing;

typedef struct restride_operand {
    const restride_value *value;
    restride_layout layout; /* other than planar only at rank 3 and up */
    restride_spacing spacing;
    bool is_overwritable; /* the first output may share this input's memory, if their descriptors are equal */
    /* A float32 value lies rounded to bfloat16, planar and dense. A kernel writes it so only if all that read it ask
     * for that. Otherwise the plugin called "cpu" gets a copy whose two types differ. */
    bool is_rounded;
} restride_operand;

/* One way to compute a node, or a chain in which each node is the sole consumer of its predecessor's only output. */
typedef struct restride_offer {
    size_t struct_size;
    const char *kernel; /* users see it, and may ask for it, as "plugin:kernel"; it must outlive the model */
    const void *recipe; /* for the plugin's own use in `bind`, like `variant` */
    int32_t variant;
    restride_layout layout; /* what it counts as when the user forces a layout; AUTO if it suits them all */
    double cost;
    double flops;
    size_t node_count;
    const restride_node *const *nodes;
    /* What the kernel reads while it runs, and then the last node's outputs. Constants that it packs, and inputs that
     * only decide shapes, are left out. */
    size_t input_count;
    size_t output_count;
    const restride_operand *operands;
    /* What the multiply-adds that it really does would take at the processor's peak. Reports hold its time against
     * this. 0 stands for `flops` operations of float32. */
    double peak_cost;
} restride_offer;

typedef struct restride_collector {
    size_t struct_size;
    void *host;
    /* It copies the offer and its arrays. */
    restride_status (*add)(void *host, const restride_offer *offer);
} restride_collector;

/* Tasks */

/* Work items may run in any order, on any thread. `operands` holds the address of each operand's first element, in
 * the offer's order, and then that of the step's shared scratch. `scratch` is the thread's own, aligned to 64
 * bytes, and keeps nothing between items. */
typedef restride_status (*restride_item_function)(const void *state, void *const *operands, size_t item, void *scratch);

typedef struct restride_task {
    restride_item_function run;
    const void *state;
    size_t items;
    size_t scratch_bytes;
    double cost; /* of all items together */
} restride_task;

/* Writes `count` dense elements of a constant, from number `first` on. Several threads may call it at once. */
typedef void (*restride_unpack_function)(const void *state, size_t first, size_t count, void *to);

/* The services of the host during `bind` and `pack_weights`. */
typedef struct restride_binder {
    size_t struct_size;
    void *host;

    /* Zeroed memory, aligned to 64 bytes, that lasts as long as the plan; NULL if there is none left. */
    void *(*allocate)(void *host, size_t bytes);

    /* A step's tasks run one after another. */
    restride_status (*add_task)(void *host, const restride_task *task);

    /* Asks for memory that all tasks and threads of the step share. */
    void (*reserve_shared_scratch)(void *host, size_t bytes);

    /* Memory for a form of a constant, aligned to 64 bytes, that all plans share. `form` must tell apart everything
     * that changes the contents. If `*is_new` comes back true, the plugin fills it before `bind` returns, and
     * other threads that ask for this form wait until then. */
    restride_status (*derive_constant)(void *host, const restride_value *constant, uint64_t form, size_t bytes,
                                       void **data, bool *is_new);

    /* Copies part of a constant's dense bytes. Several threads may call this at once. */
    restride_status (*read_constant)(void *host, const restride_value *constant, size_t offset, size_t bytes, void *to);

    /* Only in `pack_weights`: says that a filled form holds all of the constant, so the host may free the original. It
     * copies the state. Reads of the constant must then be of whole elements. */
    restride_status (*replace_constant)(void *host, const restride_value *constant, restride_unpack_function unpack,
                                        const void *state, size_t state_bytes);
} restride_binder;

typedef struct restride_scheduled_task {
    restride_task task;
    size_t first_operand; /* in the run's table of addresses */
    bool joins_previous;  /* it may run alongside the task before it, and those which that one joins */
    /* That of the task's plugin, to be called on the thread where an item failed. It may be NULL. */
    const char *(*last_error)(void);
} restride_scheduled_task;

typedef struct restride_run {
    size_t struct_size;
    const restride_scheduled_task *tasks;
    size_t task_count;
    void *const *addresses;
    void *scratch; /* `scratch_stride` bytes for each thread of a stream */
    size_t scratch_stride;
    int32_t stream;
    /* Another thread may set it at any time, so read it with __atomic_load_n. While it is true, start no more work and
     * return RESTRIDE_CANCELLED. It may be NULL. */
    const bool *is_cancelled;
} restride_run;

/* The plugin */

typedef struct restride_device restride_device;

/* Only the executor's plugin gets the user's wishes for streams. The others get one stream, with as many threads as the
 * executor's largest. */
typedef struct restride_device_options {
    size_t struct_size;
    int32_t threads; /* 0: the plugin chooses */
    const char *isa; /* NULL: the plugin chooses */
    int32_t streams; /* 0: as the hint says */
    restride_hint hint;
    const restride_thread_pool *thread_pool; /* NULL: the plugin's own threads; it holds only during the call */
    const char *machine;                     /* as in restride_options */
} restride_device_options;

/* The host zeroes it and sets its size. It reads only the executor's. */
typedef struct restride_device_traits {
    size_t struct_size;
    const char *name;
    const char *isa;
    int32_t threads;                /* of the largest stream */
    double step_cost;               /* of starting one more step */
    int32_t streams, total_threads; /* 0 stands for one stream */
    const char *machine;            /* the name of what its costs come from, or NULL */
    bool multiplies_bfloat16;
    /* One core's limits, for reports, or zeros: the cost of a float32 operation at its peak, and of a byte in its L2
     * cache, its L3 cache and memory. */
    double flop_cost, l2_byte_cost, l3_byte_cost, memory_byte_cost;
    size_t l2_bytes, l3_bytes;
} restride_device_traits;

/* Any number of threads may be in a device's functions at once, apart from create_device and destroy_device. A plugin
 * needs only its name, `offer` and `bind`. Each other group of functions may be left NULL as a whole. */
typedef struct restride_plugin {
    uint32_t abi_version; /* first in every version */
    size_t struct_size;
    const char *name; /* "cpu" takes the place of the built-in plugin */

    /* The message of this thread's last failure in the plugin. */
    const char *(*last_error)(void);

    /* The plugin's state for one model. Without these, the other functions get a NULL device. */
    restride_status (*create_device)(const restride_device_options *options, restride_device **device,
                                     restride_device_traits *traits);
    void (*destroy_device)(restride_device *device);

    /* Makes the offers whose first node this is. The host plans Split, Concat and the views itself, runs a node without
     * offers on its reference implementation, and never asks about a node with strings or an empty operand. */
    restride_status (*offer)(restride_device *device, const restride_node *node, const restride_collector *collector);

    /* The shapes may differ from those of the offer. RESTRIDE_UNSUPPORTED says that the kernel does not suit them, and
     * has the host decide again for these very shapes. */
    restride_status (*bind)(restride_device *device, const restride_offer *offer, const restride_desc *operands,
                            const restride_binder *binder);

    /* Copies, which the last plugin that has them makes for all. `stride_cost` is what a kernel loses by reading or
     * writing a descriptor in place of a dense one. A copy is between two descriptors of one type and shape. `pairs`
     * holds source and destination in turn, and so do the operands of the tasks. Types of under 8 bits are dense on
     * both sides. */
    double (*stride_cost)(restride_device *device, const restride_desc *desc);
    double (*copy_cost)(restride_device *device, const restride_desc *from, const restride_desc *to);
    restride_status (*bind_copy)(restride_device *device, size_t pair_count, const restride_desc *pairs,
                                 const restride_binder *binder);

    /* The last plugin that has this is the executor, and runs the tasks of all. It needs create_device. */
    restride_status (*execute)(restride_device *device, const restride_run *run, size_t *failed_task);

    /* Of the executor: keeps the calling thread on the stream's cores from now on. */
    restride_status (*enter_stream)(restride_device *device, int32_t stream);

    /* Called while a model with dynamic shapes loads, for a node with a large constant. Negative dims and ranks are not
     * known yet. Of the binder, only the three functions on constants are there. */
    restride_status (*pack_weights)(restride_device *device, const restride_node *node, const restride_binder *binder);
} restride_plugin;

/* A plugin's one export. It returns NULL for a version that it does not serve. The host asks for its own version first,
 * and then for each older one. */
typedef const restride_plugin *(*restride_plugin_query_function)(uint32_t abi_version);
RESTRIDE_API const restride_plugin *restride_plugin_query(uint32_t abi_version);

#ifdef __cplusplus
}
#endif

#endif
