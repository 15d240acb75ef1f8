/* Runs a model that has one input, and saves its first output: run_model MODEL INPUT.npy OUTPUT.npy */
#include "restride/restride.h"

#include <stdio.h>
#include <stdlib.h>

static void check(restride_status status)
{
    if (status != RESTRIDE_OK) {
        fprintf(stderr, "%s\n", restride_last_error());
        exit(2);
    }
}

int main(int argc, char **argv)
{
    if (argc != 4) {
        fputs("usage: run_model MODEL INPUT.npy OUTPUT.npy\n", stderr);
        return 2;
    }

    restride_options options = RESTRIDE_OPTIONS_INIT;
    options.threads = 2;
    restride_model *model;
    check(restride_model_load(argv[1], &options, &model));

    /* A request holds the activations of one inference. Make one for each thread that runs the model. */
    restride_request *request;
    check(restride_request_create(model, &request));

    /* Any dense array will do: a tensor is a type, a shape and a pointer. */
    restride_tensor input;
    check(restride_tensor_read(argv[2], &input));
    check(restride_request_set_input(request, 0, &input));
    check(restride_request_run(request));

    /* The output belongs to the request, and is valid until it runs again. */
    restride_tensor output;
    check(restride_request_output(request, 0, &output));
    check(restride_tensor_write(argv[3], restride_model_output(model, 0)->name, &output));

    char *explanation;
    check(restride_request_report(request, RESTRIDE_REPORT_EXPLANATION, &explanation));
    fputs(explanation, stdout);

    restride_text_free(explanation);
    restride_request_free(request);
    restride_tensor_free(&input);
    restride_model_free(model);
    return 0;
}
