#include "plugin_cpu/machine.h"

#include "base/keyword_file.h"
#include "base/sizes.h"
#include "plugin_cpu/isa.h"
#include "plugin_cpu/threads/topology.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

/* Built-in profiles */

enum family { ZEN, INTEL_SERVER, INTEL_LAPTOP, ARM, FAMILY_COUNT };

static const char *const family_names[FAMILY_COUNT] = {"zen", "intel-server", "intel-laptop", "arm"};

/* In nanoseconds. The first two columns were measured, on a Zen 3 and on a Skylake Xeon with AVX-512. The others were
 * not: they follow from the clock and the ports of a Golden Cove at 3.5 GHz and of a Neoverse N1 at 2.5 GHz.
 * Nor were the two prices of bfloat16 and AMX. Published peaks put an instruction of bfloat16 at one multiply-add on a
 * Zen 5 and a Graviton 3, and at four on a Sapphire Rapids. A tile takes 16 cycles, and about as many for its loads. */
/* clang-format off */
static const struct {
    const char *key;
    double nanoseconds[FAMILY_COUNT];
} prices[COUNT_KINDS] = {
    [MULTIPLY_ADDS]         = {"multiply_add_ns",         {0.17,     0.35,     0.15,     0.21}},
    [INTEGER_MULTIPLY_ADDS] = {"integer_multiply_add_ns", {0.34,     1.1,      0.34,     1.7}},
    [BFLOAT16_MULTIPLY_ADDS] = {"bfloat16_multiply_add_ns", {0.17,   1.4,      0.6,      0.21}},
    [TILE_MULTIPLIES]       = {"tile_multiply_ns",        {12,       12,       12,       12}},
    [VECTOR_OPERATIONS]     = {"vector_operation_ns",     {0.17,     0.4,      0.14,     0.21}},
    [DIVISIONS]             = {"division_ns",             {1.02,     7,        1.4,      2.8}},
    [SCALAR_OPERATIONS]     = {"scalar_operation_ns",     {0.17,     0.4,      0.14,     0.2}},
    [STRIDED_ACCESSES]      = {"strided_access_ns",       {0.51,     1.3,      0.45,     0.7}},
    [TRANSFORMED_WEIGHTS]   = {"transformed_weight_ns",   {0.51,     4,        0.6,      0.8}},
    [CALLS]                 = {"call_ns",                 {30,       70,       26,       40}},
    [L2_BYTES]              = {"l2_byte_ns",              {1.0 / 60, 1.0 / 22, 1.0 / 60, 1.0 / 35}},
    [L3_BYTES]              = {"l3_byte_ns",              {1.0 / 35, 1.0 / 12, 1.0 / 30, 1.0 / 20}},
    [MEMORY_BYTES]          = {"memory_byte_ns",          {1.0 / 18, 1.0 / 8,  1.0 / 18, 1.0 / 15}},
    [STREAMED_BYTES]        = {"weight_byte_ns",          {1.0 / 18, 1.0 / 10, 1.0 / 18, 1.0 / 15}},
    [BARRIERS]              = {"barrier_ns",              {500,      1000,     500,      600}},
};
/* clang-format on */

/* Every Xeon since Skylake has AVX-512, and few of Intel's other processors do. */
static enum family own_family(void)
{
#ifdef HAVE_ISA_AVX2
    if (!__builtin_cpu_is("intel"))
        return ZEN;
    const bool is_client = strstr(machine_topology()->name, "Core(TM)");
    return isa_is_available(ISA_AVX512) && !is_client ? INTEL_SERVER : INTEL_LAPTOP;
#else
    return ARM;
#endif
}

static void take_family(enum family family, struct machine *machine)
{
    *machine = (struct machine){.l2_bytes = machine_topology()->l2_bytes, .l3_bytes = machine_topology()->l3_bytes};
    (void)snprintf(machine->name, sizeof machine->name, "%s", family_names[family]);
    for (int kind = 0; kind < COUNT_KINDS; kind++)
        machine->nanoseconds[kind] = prices[kind].nanoseconds[family];
}

/* Files, whose values are numbers */

#define FORMAT "restride-machine"

enum { FORMAT_VERSION = 1, LARGEST_FILE = 1 << 16 };
enum { L2_SIZE = COUNT_KINDS, L3_SIZE, KEY_COUNT };

static const char *key_name(int key)
{
    return key < COUNT_KINDS ? prices[key].key : key == L2_SIZE ? "l2_cache_bytes" : "l3_cache_bytes";
}

void machine_write(const struct machine *machine, struct text *text)
{
    text_format(text, FORMAT " %d\n%s %zu\n%s %zu\n", FORMAT_VERSION, key_name(L2_SIZE), machine->l2_bytes,
                key_name(L3_SIZE), machine->l3_bytes);
    for (int kind = 0; kind < COUNT_KINDS; kind++)
        text_format(text, "%s %.3g\n", key_name(kind), machine->nanoseconds[kind]);
}

static restride_status read_entry(void *context, const char *name, char *number)
{
    double *values = context;
    int key = 0;
    while (key < KEY_COUNT && strcmp(name, key_name(key)) != 0)
        key++;
    if (key == KEY_COUNT)
        return INVALID_ARGUMENT("there is no key \"%.40s\"", name);
    if (values[key] != 0)
        return INVALID_ARGUMENT("%s is given twice", name);
    char *end;
    const double value = values[key] = text_to_double(number, &end);
    const bool is_number = end != number && !*end;
    if (key >= COUNT_KINDS && !(is_number && value >= 4096 && value <= 0x1p40 && value == floor(value)))
        return INVALID_ARGUMENT("%s is \"%.40s\", but a whole number from 4096 to 2^40 is expected", name, number);
    if (key < COUNT_KINDS && !(is_number && value >= 1e-6 && value <= 1e6))
        return INVALID_ARGUMENT("%s is \"%.40s\", but a number from 1e-6 to 1e6 is expected, as in 0.25", name, number);
    return RESTRIDE_OK;
}

static restride_status read_source(const struct byte_source *source, struct machine *machine)
{
    static const struct keyword_format format = {
        FORMAT, FORMAT_VERSION, LARGEST_FILE, "a machine profile", "restride calibrate", read_entry};
    double values[KEY_COUNT] = {0};
    TRY(keyword_file_read(source, &format, values));
    for (int key = 0; key < KEY_COUNT; key++)
        if (values[key] == 0)
            return INVALID_ARGUMENT("%s is missing", key_name(key));
    memcpy(machine->nanoseconds, values, sizeof machine->nanoseconds);
    machine->l2_bytes = (size_t)values[L2_SIZE];
    machine->l3_bytes = (size_t)values[L3_SIZE];
    return RESTRIDE_OK;
}

restride_status machine_load(const char *choice, struct machine *machine)
{
    if (!choice || strcmp(choice, "auto") == 0)
        choice = family_names[own_family()];
    for (int family = 0; family < FAMILY_COUNT; family++) {
        if (strcmp(choice, family_names[family]) == 0) {
            take_family((enum family)family, machine);
            return RESTRIDE_OK;
        }
    }
    struct byte_source *source;
    TRY_IN(source_open(choice, &source), "the machine is none of auto, zen, intel-server, intel-laptop and arm");
    (void)snprintf(machine->name, sizeof machine->name, "%s", choice);
    const restride_status status = read_source(source, machine);
    source_release(source);
    TRY_IN(status, "%s", choice);
    return RESTRIDE_OK;
}
