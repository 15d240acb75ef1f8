/* States through the C API, on a model whose state is also a cache. */
#include "restride/restride.h"
#include "tests/support/suite.h"
#include "tests/support/temp_folder.h"

#include <math.h>

#define PORT(id) "<port id='" #id "' precision='FP32'><dim>1</dim><dim>1</dim><dim>-1</dim><dim>1</dim></port>"
#define LAYER(id, type, opset, data, inputs, outputs)                                                                  \
    "<layer id='" #id "' name='" type "' type='" type "' version='opset" #opset "'><data " data "/><input>" inputs     \
    "</input><output>" outputs "</output></layer>"
#define EDGE(from, from_port, to, to_port)                                                                             \
    "<edge from-layer='" #from "' from-port='" #from_port "' to-layer='" #to "' to-port='" #to_port "'/>"

/* With a query of 0, the result is the mean of all that the model was given. */
/* clang-format off */
static const char *const running_mean =
    "<net name='mean' version='11'><layers>"
    LAYER(0, "Parameter", 1, "shape='1,1,?,1' element_type='f32'", "", PORT(0))
    LAYER(1, "ReadValue", 6, "variable_id='seen' variable_type='f32' variable_shape='1,1,?,1'", "", PORT(0))
    LAYER(2, "Concat", 1, "axis='2'", PORT(0) PORT(1), PORT(2))
    LAYER(3, "Assign", 6, "variable_id='seen'", PORT(0), PORT(1))
    LAYER(4, "ScaledDotProductAttention", 13, "causal='false'", PORT(0) PORT(1) PORT(2), PORT(3))
    LAYER(5, "Result", 1, "", PORT(0), "")
    "</layers><edges>"
    EDGE(1, 0, 2, 0) EDGE(0, 0, 2, 1) EDGE(2, 2, 3, 0) EDGE(0, 0, 4, 0) EDGE(2, 2, 4, 1) EDGE(2, 2, 4, 2) EDGE(4, 3, 5, 0)
    "</edges></net>";
/* clang-format on */

static restride_model *load(void)
{
    restride_model *model;
    temp_text("mean.bin", "");
    REQUIRE_OK(restride_model_load(temp_text("mean.xml", running_mean), NULL, &model));
    return model;
}

/* Appends a 0 and the number. */
static float mean_after(restride_request *request, float number)
{
    float numbers[] = {0, number};
    restride_tensor mean;
    REQUIRE_OK(
        restride_request_set_input(request, 0, &(restride_tensor){RESTRIDE_FLOAT32, {4, {1, 1, 2, 1}}, numbers}));
    REQUIRE_OK(restride_request_run(request));
    REQUIRE_OK(restride_request_output(request, 0, &mean));
    return *(const float *)mean.data;
}

static void each_request_has_its_own_state(void)
{
    restride_model *model = load();
    restride_request *first, *second;
    REQUIRE(restride_model_state_count(model) == 1 && restride_model_input_count(model) == 1);
    REQUIRE_OK(restride_request_create(model, &first));
    REQUIRE_OK(restride_request_create(model, &second));
    for (int i = 1; i <= 300; i++) {
        REQUIRE(fabsf(mean_after(first, (float)i) - (float)(i + 1) / 4) < 1e-3F);
        REQUIRE(fabsf(mean_after(second, 2) - 1) < 1e-5F);
    }
    restride_request_free(second);
    restride_request_reset_state(first);
    REQUIRE(mean_after(first, 6) == 3);
    restride_request_free(first);
    restride_model_free(model);
}

static void a_state_is_read_and_set_to_a_part_of_itself(void)
{
    restride_model *model = load();
    restride_request *request;
    restride_tensor state;
    REQUIRE_OK(restride_request_create(model, &request));
    REQUIRE_OK(restride_request_state(request, 0, &state));
    REQUIRE(state.type == RESTRIDE_UNDEFINED && restride_request_state(request, 1, &state) != RESTRIDE_OK);
    REQUIRE(mean_after(request, 4) == 2 && mean_after(request, 8) == 3);
    REQUIRE_OK(restride_request_state(request, 0, &state));
    REQUIRE(state.shape.dims[2] == 4 && ((const float *)state.data)[3] == 8);
    REQUIRE_OK(restride_request_set_state(request, 0, &(restride_tensor){state.type, {4, {1, 1, 2, 1}}, state.data}));
    REQUIRE(restride_request_set_state(request, 0, &(restride_tensor){state.type, {1, {2}}, state.data}) !=
            RESTRIDE_OK);
    REQUIRE(mean_after(request, 12) == 4);
    restride_request_free(request);
    restride_model_free(model);
}

TEST_MAIN(TEST(each_request_has_its_own_state), TEST(a_state_is_read_and_set_to_a_part_of_itself))
