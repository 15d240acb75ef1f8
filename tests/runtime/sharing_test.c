/* Models that come from the same files share one image, in a process and through a cache. */
#include "ir/tensor/shape.h"
#include "runtime/sharing/image.h"
#include "tests/support/compare.h"
#include "tests/support/loaded_model.h"
#include "tests/support/suite.h"
#include "tests/support/temp_folder.h"

#include <unistd.h>

static const restride_shape input_shape = {4, {1, 16, 20, 20}};

static const char *network(const char *batch, int seed)
{
    return model_text("input %%x : float32[%s,16,20,20]; const %%w : float32[32,16,3,3] = random(%d)\n"
                      "const %%b : float32[32] = random(9); const %%m : float32[18,70] = random(8)\n"
                      "%%c = Conv(%%x, %%w, %%b); %%y = MatMul(%%c, %%m); output %%y",
                      batch, seed);
}

static struct loaded_model load_file(const char *path, restride_options options)
{
    struct loaded_model loaded = {0};
    options.struct_size = sizeof options;
    REQUIRE_OK(restride_model_load(path, &options, &loaded.model));
    REQUIRE_OK(restride_request_create(loaded.model, &loaded.request));
    return loaded;
}

static struct digest result_of(struct loaded_model *loaded)
{
    restride_tensor output;
    feed(loaded, &input_shape);
    REQUIRE_OK(restride_request_run(loaded->request));
    REQUIRE_OK(restride_request_output(loaded->request, 0, &output));
    return digest_of(output.data, (size_t)shape_count(&output.shape) * sizeof(float));
}

static void a_second_model_has_the_first_ones_weights_and_outlives_it(void)
{
    for (int is_dynamic = 0; is_dynamic < 2; is_dynamic++) {
        const char *path = temp_text("shared.rir", network(is_dynamic ? "n" : "1", 1));
        struct loaded_model first = load_file(path, (restride_options){.threads = 1});
        const struct digest expected = result_of(&first);
        const size_t packed_bytes = first.model->target.derived->total;
        struct loaded_model second = load_file(path, (restride_options){.threads = 3});
        REQUIRE(second.model->image == first.model->image);
        unload(&first);
        REQUIRE(digests_are_equal(result_of(&second), expected));
        REQUIRE(second.model->target.derived->total == packed_bytes);
        unload(&second);
    }
}

static void other_contents_or_options_get_their_own(void)
{
    const char *path = temp_text("changing.rir", network("1", 1));
    struct loaded_model first = load_file(path, (restride_options){0});
    struct loaded_model planar = load_file(path, (restride_options){.layout = RESTRIDE_LAYOUT_PLANAR});
    temp_text("changing.rir", network("1", 2));
    struct loaded_model changed = load_file(path, (restride_options){0});
    REQUIRE(planar.model->image != first.model->image && changed.model->image != first.model->image);
    REQUIRE(!digests_are_equal(result_of(&changed), result_of(&first)));
    unload(&first);
    unload(&planar);
    unload(&changed);
}

static void each_model_counts_shared_weights_against_its_budget(void)
{
    const char *path = temp_text("large.rir", "input %x : float32[1,600]; const %w : float32[600,600] = random(1)\n"
                                              "%y = MatMul(%x, %w); output %y");
    struct loaded_model first = load_file(path, (restride_options){0});
    restride_model *second;
    REQUIRE_ERROR(
        restride_model_load(path, &(restride_options){sizeof(restride_options), .memory_budget = 1000000}, &second),
        "memory budget");
    unload(&first);
}

static void a_cached_model_packs_nothing_even_for_a_shape_that_came_later(void)
{
    const restride_node_override winograd = {"c", .kernel = "winograd_4x3"};
    const restride_options options = {.cache_dir = temp_path("cache"), .overrides = &winograd, .override_count = 1};
    const char *path = temp_text("dynamic.rir", network("n", 1));
    struct loaded_model cold = load_file(path, options);
    const struct digest expected = result_of(&cold);
    REQUIRE(cold.model->target.derived->total > 0);
    unload(&cold);
    struct loaded_model warm = load_file(path, options);
    REQUIRE_OK(restride_cache_clear(options.cache_dir));
    REQUIRE(digests_are_equal(result_of(&warm), expected));
    REQUIRE(warm.model->is_restored && warm.model->target.derived->total == 0);
    unload(&warm);
    REQUIRE(rmdir(options.cache_dir) == 0);
}

static void *load_and_run(void *path)
{
    restride_model *model;
    restride_request *request = NULL;
    static float input[16 * 20 * 20];
    bool works = true;
    for (int round = 0; works && round < 20; round++) {
        works = restride_model_load(path, NULL, &model) == RESTRIDE_OK &&
                restride_request_create(model, &request) == RESTRIDE_OK &&
                restride_request_set_input(request, 0, &(restride_tensor){RESTRIDE_FLOAT32, input_shape, input}) ==
                    RESTRIDE_OK &&
                restride_request_run(request) == RESTRIDE_OK;
        restride_request_free(request);
        restride_model_free(model);
    }
    return works ? path : NULL;
}

static void threads_load_run_and_free_one_model_at_once(void)
{
    const char *path = temp_text("busy.rir", network("n", 1));
    pthread_t threads[4];
    for (size_t i = 0; i < COUNT_OF(threads); i++)
        REQUIRE(pthread_create(&threads[i], NULL, load_and_run, (void *)path) == 0);
    for (size_t i = 0; i < COUNT_OF(threads); i++) {
        void *result;
        REQUIRE(pthread_join(threads[i], &result) == 0 && result);
    }
}

TEST_MAIN(TEST(a_second_model_has_the_first_ones_weights_and_outlives_it),
          TEST(other_contents_or_options_get_their_own), TEST(each_model_counts_shared_weights_against_its_budget),
          TEST(a_cached_model_packs_nothing_even_for_a_shape_that_came_later),
          TEST(threads_load_run_and_free_one_model_at_once))
