#include "openvino_run.h"

#include "files.h"
#include "workspace.h"

#include <stdlib.h>
#include <unistd.h>

enum { MOST_SECONDS = 600 };

static const unsigned char script[] = {
#include "openvino_run.inc"
    0};

static const char *python_program(void)
{
    const char *chosen = environment_variable("RESTRIDE_PYTHON");
    return chosen ? chosen : usual_python;
}

static char *write_inputs(const struct workspace *workspace, const struct runner *like)
{
    for (size_t i = 0; i < restride_model_input_count(like->model); i++) {
        char *path = format_string("%s/input_%zu.npy", workspace->folder, i);
        const restride_status status = restride_tensor_write(path, "", like->inputs[i].tensors);
        free(path);
        if (status != RESTRIDE_OK)
            return format_string("%s", restride_last_error());
    }
    return NULL;
}

static char *run_script(struct workspace *workspace, const char *path, const struct runner *like)
{
    char *input_count = format_string("%zu", restride_model_input_count(like->model));
    const char *const leading[] = {python_program(), "-c", (const char *)script, workspace->folder, path, input_count};
    struct string_list arguments = {0};
    for (size_t i = 0; i < COUNT_OF(leading); i++)
        string_list_add(&arguments, leading[i]);
    for (size_t i = 0; i < restride_model_input_count(like->model); i++)
        string_list_add(&arguments, restride_model_input(like->model, i)->name);
    for (size_t i = 0; i < restride_model_output_count(like->model); i++)
        string_list_add(&arguments, restride_model_output(like->model, i)->name);
    string_list_add(&arguments, NULL);
    char *failure =
        workspace_run(workspace, &(struct child){.arguments = (char *const *)arguments.items, .timeout = MOST_SECONDS});
    free(arguments.items);
    free(input_count);
    return failure;
}

static bool has_trait(const struct workspace *workspace, const char *trait)
{
    char *path = path_in(workspace->folder, trait);
    const bool exists = access(path, F_OK) == 0;
    free(path);
    return exists;
}

static void read_results(const struct workspace *workspace, struct openvino_run *run)
{
    char *path = path_in(workspace->folder, "version");
    run->version = read_text_file(path);
    free(path);
    if (!run->version) {
        char *cause = run->failure;
        run->failure = format_string(
            "%s cannot import it (%s). Install it with pip install openvino, or name another Python in RESTRIDE_PYTHON",
            python_program(), cause ? cause : "no cause is given");
        free(cause);
    }
    run->is_coarse = has_trait(workspace, "coarse");
    run->is_random = has_trait(workspace, "random");
    for (size_t i = 0; !run->failure && i < run->output_count; i++) {
        path = format_string("%s/output_%zu.npy", workspace->folder, i);
        if (restride_tensor_read(path, &run->outputs[i]) != RESTRIDE_OK)
            run->failure = format_string("%s", restride_last_error());
        free(path);
    }
}

static bool is_numpy_type(restride_type type)
{
    static const restride_type types[] = {RESTRIDE_FLOAT16, RESTRIDE_FLOAT32, RESTRIDE_FLOAT64, RESTRIDE_BOOL,
                                          RESTRIDE_INT8,    RESTRIDE_INT16,   RESTRIDE_INT32,   RESTRIDE_INT64,
                                          RESTRIDE_UINT8,   RESTRIDE_UINT16,  RESTRIDE_UINT32,  RESTRIDE_UINT64};
    for (size_t i = 0; i < COUNT_OF(types); i++)
        if (types[i] == type)
            return true;
    return false;
}

static const char *find_obstacle(const restride_model *model)
{
    const size_t inputs = restride_model_input_count(model);
    for (size_t i = 0; i < inputs + restride_model_output_count(model); i++)
        if (!is_numpy_type(
                (i < inputs ? restride_model_input(model, i) : restride_model_output(model, i - inputs))->type))
            return "NumPy lacks the type of an input or an output";
    return *python_program() ? NULL : "RESTRIDE_PYTHON is empty";
}

struct openvino_run openvino_run(const char *path, const struct runner *like)
{
    struct workspace workspace;
    const char *obstacle = find_obstacle(like->model);
    if (obstacle || !workspace_open(&workspace))
        return (struct openvino_run){.failure =
                                         format_string("%s", obstacle ? obstacle : "there is no temporary folder")};
    struct openvino_run run = {.output_count = restride_model_output_count(like->model)};
    run.outputs = allocate(run.output_count, sizeof *run.outputs);
    run.failure = write_inputs(&workspace, like);
    if (!run.failure) {
        run.failure = run_script(&workspace, path, like);
        read_results(&workspace, &run);
    }
    workspace_close(&workspace);
    return run;
}

void openvino_run_free(struct openvino_run *run)
{
    for (size_t i = 0; i < run->output_count; i++)
        restride_tensor_free(&run->outputs[i]);
    free(run->outputs);
    free(run->failure);
    free(run->version);
}
