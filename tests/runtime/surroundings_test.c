/* What the library must stand in its host's process, and what it must leave there as it was. */
#include "base/platform/paths.h"
#include "base/platform/threads.h"
#include "plugin_cpu/threads/processor.h"
#include "tests/support/loaded_model.h"
#include "tests/support/suite.h"
#include "tests/support/system.h"
#include "tests/support/temp_folder.h"

#include <fenv.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* The weights are large enough to stay in the file at first. */
#define PRODUCT "%w = Expand(0.5, [64,64]); %y = MatMul(%x, %w); output %y"

static const char *const models[] = {
    "input %x : float32[2,64]; " PRODUCT,
    "input %x : float32[n,64]; " PRODUCT,
    "input %x : float32[n,64]; %top = ReduceMax(%x) {keepdims=0}; %is = Greater(%top, 0.0)\n"
    "%y = If(%is, %x) then { input %x : float32[n,64]; " PRODUCT " } else { input %x : float32[n,64]; output %x }\n"
    "output %y",
    "input %v : float32[n,64]; %first = Gather(%v, 0) {axis=1}; %at = NonZero(%first); %rows = Squeeze(%at, [0])\n"
    "%x = Gather(%v, %rows); " PRODUCT,
};

static restride_status convert(const char *text, const char *path)
{
    const restride_convert_options options = {sizeof options, path};
    return restride_convert(temp_file("source.rir", text, strlen(text)), NULL, &options, NULL);
}

static struct loaded_model load_file(const char *path)
{
    struct loaded_model loaded = {0};
    REQUIRE_OK(restride_model_load(path, &(restride_options){sizeof(restride_options), .threads = 2}, &loaded.model));
    REQUIRE_OK(restride_request_create(loaded.model, &loaded.request));
    return loaded;
}

static void require_product(struct loaded_model *loaded, int64_t rows)
{
    feed(loaded, &(restride_shape){2, {rows, 64}});
    REQUIRE_OK(restride_request_run(loaded->request));
    restride_tensor y;
    REQUIRE_OK(restride_request_output(loaded->request, 0, &y));
    double sum = 0;
    for (size_t i = 0; i < 64; i++)
        sum += restride_tensor_get(&loaded->input, i);
    REQUIRE(restride_tensor_get(&y, 63) == sum / 2);
}

static void a_model_outlives_its_files(void)
{
    const char *const paths[] = {temp_path("cut.onnx"), temp_path("cut.xml"), temp_path("cut.bin")};
    for (size_t m = 0; m < COUNT_OF(models); m++)
        for (size_t format = 0; format < 2; format++) {
            REQUIRE_OK(convert(models[m], paths[format]));
            struct loaded_model loaded = load_file(paths[format]);
            for (size_t i = format; i <= 2 * format; i++)
                temp_text(path_name(paths[i]), "");
            require_product(&loaded, 2);
            REQUIRE_OK(convert("input %x : float32[1]; %y = Neg(%x); output %y", paths[format]));
            require_product(&loaded, m ? 50 : 2);
            char *text;
            REQUIRE_OK(restride_request_report(loaded.request, RESTRIDE_REPORT_HTML, &text));
            restride_text_free(text);
            unload(&loaded);
        }
}

static restride_status write_to_a_full_disk(const char *path, bool is_tensor)
{
    static float data[4096];
    REQUIRE(limit_file_bytes(4000));
    const restride_status status =
        is_tensor ? restride_tensor_write(path, "x", &(restride_tensor){RESTRIDE_FLOAT32, {1, {4096}}, data})
                  : convert(models[0], path);
    REQUIRE(limit_file_bytes(0));
    return status;
}

static void a_full_disk_leaves_no_partial_file_and_keeps_the_earlier_one(void)
{
    SKIP_UNLESS(limit_file_bytes(4000) && limit_file_bytes(0));
    const char *const names[] = {"full.onnx", "full.xml", "full.npy", "full.pb"};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        REQUIRE(write_to_a_full_disk(temp_path(names[i]), i >= 2) == RESTRIDE_IO_ERROR &&
                find_files(temp_path("full"))->count == 0);
        const char *path = temp_file(names[i], "old", 3);
        REQUIRE_ERROR(write_to_a_full_disk(path, i >= 2), "full.");
        struct stat facts;
        REQUIRE(find_files(temp_path("full"))->count == 1 && stat(path, &facts) == 0 && facts.st_size == 3 &&
                unlink(path) == 0);
    }
}

static void the_callers_rounding_and_affinity_stay_as_they_were(void)
{
    struct cpu_set before, after;
    get_allowed_cpus(&before);
    REQUIRE(fesetround(FE_TOWARDZERO) == 0);
    const uint64_t mode = get_float_mode();
    for (size_t m = 0; m < COUNT_OF(models); m++) {
        struct loaded_model loaded = load_text(models[m], &(restride_options){.streams = 1 + (int)m % 2});
        require_product(&loaded, m ? 300 : 2);
        unload(&loaded);
    }
    const bool has_same_mode = get_float_mode() == mode;
    REQUIRE(fesetround(FE_TONEAREST) == 0 && has_same_mode);
    get_allowed_cpus(&after);
    REQUIRE(cpu_sets_are_equal(&before, &after));
}

/* A busy machine only delays the quiet spell, whereas a worker that spins or polls never has one. */
static void idle_workers_use_no_cpu(void)
{
    struct loaded_model loaded = load_text(models[1], &(restride_options){.threads = 4});
    require_product(&loaded, 300);
    double used = 1;
    for (int spell = 0; spell < 100 && used > 2e-4; spell++) {
        const double start = processor_seconds_of_other_threads();
        usleep(100000);
        used = processor_seconds_of_other_threads() - start;
    }
    REQUIRE_THAT(used <= 2e-4, "the workers still used %g s in 0.1 s", used);
    unload(&loaded);
}

TEST_MAIN(TEST(a_model_outlives_its_files), TEST(a_full_disk_leaves_no_partial_file_and_keeps_the_earlier_one),
          TEST(the_callers_rounding_and_affinity_stay_as_they_were), TEST(idle_workers_use_no_cpu))
