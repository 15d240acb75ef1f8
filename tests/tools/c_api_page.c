/* Calls the functions of docs/c-api.md, which test_install.py gathers in page.c: c_api_page MODEL INPUT.npy */
#include "page.c"

#include <time.h>

static void print_score(restride_model *model, float *pixels)
{
    restride_request *request;
    check(restride_request_create(model, &request));
    printf("score %.9g\n", first_score(request, pixels));
    restride_request_free(request);
    restride_model_free(model);
}

static restride_model *load_through_memory(const char *path)
{
    static char bytes[1 << 20];
    FILE *file = fopen(path, "rb");
    const size_t size = fread(bytes, 1, sizeof bytes, file);
    fclose(file);
    return load_memory(bytes, size);
}

static void scale_and_interrupt(void)
{
    restride_model *model = build_scaling((float[]){10, -1});
    restride_request *request;
    check(restride_request_create(model, &request));
    float x[] = {1, 2, 3, 4}, y[4];
    int64_t shape[] = {2, 2};
    run_into(request, &(DLTensor){x, {kDLCPU, 0}, 2, {kDLFloat, 32, 1}, shape, NULL, 0}, y, sizeof y);
    printf("scaled %g %g %g %g\n", y[0], y[1], y[2], y[3]);

    timer_t timer;
    signal(SIGINT, SIG_IGN);
    timer_create(CLOCK_MONOTONIC, &(struct sigevent){.sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGINT}, &timer);
    timer_settime(timer, 0, &(struct itimerspec){{0, 5000000}, {0, 5000000}}, NULL);
    printf("cancelled %d\n", run_until_interrupted(request) == RESTRIDE_CANCELLED);
    check(restride_request_run(request));
    restride_request_free(request);
    restride_model_free(model);
}

int main(int argc, char **argv)
{
    restride_tensor input;
    if (argc != 3)
        return 2;
    check(restride_tensor_read(argv[2], &input));
    print_score(load_file(argv[1], NULL), input.data);
    print_score(load_through_memory(argv[1]), input.data);
    print_score(load_on_openmp(argv[1]), input.data);
    struct client clients[2] = {{.pixels = input.data}, {.pixels = input.data}};
    serve_two(argv[1], clients);
    printf("score %.9g\nscore %.9g\n", clients[0].score, clients[1].score);
    scale_and_interrupt();
    restride_tensor_free(&input);
    return 0;
}
