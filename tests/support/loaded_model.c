#include "tests/support/loaded_model.h"

#include "frontend/text/parse.h"
#include "ir/tensor/shape.h"
#include "tests/support/suite.h"

static restride_status load(const char *text, const restride_options *options, struct loaded_model *loaded)
{
    TRY(model_create("test", options, &loaded->model));
    TRY(graph_parse(text, &loaded->model->settings.import, &loaded->model->graph));
    TRY(model_compile(loaded->model, NULL, 0));
    return restride_request_create(loaded->model, &loaded->request);
}

restride_status try_load_text(const char *text, const restride_options *options, struct loaded_model *loaded)
{
    restride_options sized = options ? *options : (restride_options){0};
    sized.struct_size = sizeof sized;
    *loaded = (struct loaded_model){0};
    const restride_status status = load(text, &sized, loaded);
    if (status != RESTRIDE_OK)
        unload(loaded);
    return status;
}

struct loaded_model load_text(const char *text, const restride_options *options)
{
    struct loaded_model loaded;
    REQUIRE_THAT(try_load_text(text, options, &loaded) == RESTRIDE_OK, "%s\n%s", status_message(), text);
    return loaded;
}

void unload(struct loaded_model *loaded)
{
    restride_request_free(loaded->request);
    restride_model_free(loaded->model);
    restride_tensor_free(&loaded->input);
}

void feed(struct loaded_model *loaded, const restride_shape *shape)
{
    const restride_value_info *info = restride_model_input(loaded->model, 0);
    restride_tensor input = {info->type, shape ? *shape : info->shape};
    REQUIRE_OK(restride_tensor_allocate(&input));
    for (int64_t i = 0; i < shape_count(&input.shape); i++)
        restride_tensor_set(&input, (size_t)i, (double)(i * 7 % 23 - 11) / 8);
    REQUIRE_OK(restride_request_set_input(loaded->request, 0, &input));
    restride_tensor_free(&loaded->input);
    loaded->input = input;
}

const struct plan *plan_of(struct loaded_model *loaded)
{
    if (!loaded->input.type)
        feed(loaded, NULL);
    REQUIRE_OK(restride_request_prepare(loaded->request));
    return loaded->request->plan->plan;
}
