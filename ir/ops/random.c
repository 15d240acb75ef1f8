/* Random: a tensor of the shape that its input lists. Each element is a hash of its position and of the draw's key. */
#include "ir/ops/random.h"

#include "base/platform/process.h"
#include "ir/ops/rules.h"

#include <string.h>

enum { UNIFORM, NORMAL };

static restride_status random_types(const struct op_call *call)
{
    const int64_t type = attr_int(call->attrs, "dtype");
    if (type != (restride_type)type || !type_is_float((restride_type)type) || type_bits((restride_type)type) < 16)
        return INVALID_MODEL("dtype must be a float type of 16 bits or more");
    call->outputs[0]->type = (restride_type)type;
    return require_class(call, 0, INTEGERS);
}

static restride_status random_shapes(const struct op_call *call)
{
    struct dim_list sizes;
    restride_shape *shape = &call->outputs[0]->shape;
    TRY(read_dim_list(call, 0, "the shape", &sizes));
    TRY(set_unknown_dims(shape, sizes.count));
    for (int axis = 0; axis < shape->rank; axis++)
        shape->dims[axis] = sizes.items[axis];
    return RESTRIDE_OK;
}

/* SplitMix64's value at a position of its sequence. */
static inline uint64_t bits_at(uint64_t key, int64_t position)
{
    uint64_t bits = key + ((uint64_t)position + 1) * 0x9E3779B97F4A7C15U;
    bits = (bits ^ bits >> 30) * 0xBF58476D1CE4E5B9U;
    bits = (bits ^ bits >> 27) * 0x94D049BB133111EBU;
    return bits ^ bits >> 31;
}

static bool has_process_seed;
static uint64_t process_draws;

void random_set_seed(uint64_t seed)
{
    __atomic_store_n(&process_draws, bits_at(seed, 0), __ATOMIC_RELAXED);
    __atomic_store_n(&has_process_seed, true, __ATOMIC_RELEASE);
}

/* Asking the system each time also sets forked processes apart. */
static uint64_t unforeseeable_key(void)
{
    uint64_t key;
    if (read_entropy(&key, sizeof key))
        return key;
    return bits_at((uintptr_t)&key, calendar_nanoseconds());
}

/* The item of "draws" lies in the node's arena and counts its runs. It is the only attribute that ever changes. */
static uint64_t next_key(restride_attrs attrs)
{
    const float seed = attr_float(attrs, "seed");
    if (isnan(seed) && __atomic_load_n(&has_process_seed, __ATOMIC_ACQUIRE))
        return bits_at(__atomic_fetch_add(&process_draws, 1, __ATOMIC_RELAXED), 0);
    if (isnan(seed))
        return unforeseeable_key();
    const restride_attr *draws = attr_named(attrs, "draws");
    uint32_t seed_bits;
    memcpy(&seed_bits, &seed, sizeof seed_bits);
    return bits_at(bits_at(seed_bits, 0),
                   draws->count ? __atomic_fetch_add((int64_t *)draws->ints, 1, __ATOMIC_RELAXED) : 0);
}

/* From 0 up to, but without, 1. */
static inline double fraction_at(uint64_t key, int64_t position)
{
    return (double)(int64_t)(bits_at(key, position) >> 11) * 0x1p-53;
}

static void draw_uniform(const struct tensor *y, uint64_t key, double low, double high)
{
    for (int64_t i = 0, count = tensor_count(y); i < count; i++) {
        set_real(y, i, low + (high - low) * fraction_at(key, i));
        /* Rounding to the type can reach the bound, which is excluded. */
        if (low < high && real_at(y, i) >= high)
            set_real(y, i, low);
    }
}

/* Box and Muller's transform gives two at a time. */
static void draw_normal(const struct tensor *y, uint64_t key, double mean, double scale)
{
    for (int64_t i = 0, count = tensor_count(y); i < count; i += 2) {
        const double tail = 1 - fraction_at(key, i);
        const double angle = 2 * M_PI * fraction_at(key, i + 1);
        const bool is_precise = y->type == RESTRIDE_FLOAT64;
        const double radius = scale * (is_precise ? sqrt(-2 * log(tail)) : sqrtf(-2 * logf((float)tail)));
        const double along = is_precise ? cos(angle) : cosf((float)angle);
        const double across = is_precise ? sin(angle) : sinf((float)angle);
        set_real(y, i, mean + radius * along);
        if (i + 1 < count)
            set_real(y, i + 1, mean + radius * across);
    }
}

static restride_status random_reference(const struct op_call *call)
{
    const restride_attrs attrs = call->attrs;
    if (attr_int(attrs, "distribution") == NORMAL)
        draw_normal(call->outputs[0], next_key(attrs), attr_float(attrs, "mean"), attr_float(attrs, "scale"));
    else
        draw_uniform(call->outputs[0], next_key(attrs), attr_float(attrs, "low"), attr_float(attrs, "high"));
    return RESTRIDE_OK;
}

static const char *const distributions[] = {[UNIFORM] = "uniform", [NORMAL] = "normal", NULL};

static const struct attr_schema random_attrs[] = {CHOICE_SCHEMA("distribution", distributions),
                                                  INT_SCHEMA("dtype", RESTRIDE_FLOAT32),
                                                  FLOAT_SCHEMA("low", 0),
                                                  FLOAT_SCHEMA("high", 1),
                                                  FLOAT_SCHEMA("mean", 0),
                                                  FLOAT_SCHEMA("scale", 1),
                                                  FLOAT_SCHEMA("seed", NAN),
                                                  INTS_SCHEMA("draws")};

const struct op_def random_op = {"Random",
                                 TRAIT_OPAQUE | TRAIT_INTERNAL,
                                 ARITY(1, 1),
                                 .shape_inputs = INPUT_BIT(0),
                                 ATTRS(random_attrs),
                                 RULES(random_types, random_shapes, random_reference, linear_work)};
