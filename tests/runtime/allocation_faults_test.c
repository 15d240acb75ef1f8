/* Makes one allocation fail, each in turn. The call must then report it or come out right, and leave nothing behind.
 *
 * This program brings its own base/memory.h and arenas, so the linker leaves the library's out. It tries a sample of
 * the allocations, and all of them if RESTRIDE_LONG_TESTS is set. */
#include "base/platform/heap.h"
#include "ir/tensor/shape.h"
#include "restride/inspect.h"
#include "tests/support/suite.h"
#include "tests/support/temp_folder.h"

#include <stdlib.h>
#include <unistd.h>

/* Each item of an arena is then an allocation that can fail. */
#define ARENA_USUAL_CHUNK(total) 0
#include "base/arena.c" /* NOLINT(bugprone-suspicious-include) */

#ifdef TESTS_ARE_EMULATED
enum { SAMPLES = 2 };
#else
enum { SAMPLES = 40 };
#endif

enum { LARGEST_BLOCK = 1 << 28 };

static long allocations, failing_allocation, live_blocks;

static bool is_granted(size_t count, size_t size, size_t *bytes)
{
    return ++allocations != failing_allocation && checked_mul(count, size, bytes);
}

void *memory_resize(void *memory, size_t count, size_t size)
{
    size_t bytes;
    if (!is_granted(count, size, &bytes))
        return NULL;
    /* After a failure, code that carries on must not work with made-up sizes. */
    REQUIRE_THAT(bytes <= LARGEST_BLOCK, "%zu bytes are asked for without allocation %ld", bytes, failing_allocation);
    live_blocks += !memory;
    return heap_resize(memory, bytes ? bytes : 1);
}

void *memory_zeroed(size_t count, size_t size)
{
    void *memory = memory_resize(NULL, count, size);
    return memory ? memset(memory, 0, count * size) : NULL;
}

void *memory_aligned(size_t bytes)
{
    void *memory;
    if (!is_granted(1, bytes, &bytes) || !(memory = heap_aligned(bytes ? bytes : 1, CACHE_LINE_BYTES)))
        return NULL;
    live_blocks++;
    return memory;
}

void memory_free(void *memory)
{
    live_blocks -= memory != NULL;
    heap_free(memory);
}

/* The jobs */

static const restride_options options = {sizeof options, .threads = 1};

struct trial {
    const char *path;
    long failing; /* counted from the start of the job's own part; 0 for none */
    long allocations;
    uint64_t digest; /* of the results */
};

static void start_failing(const struct trial *trial)
{
    allocations = 0;
    failing_allocation = trial->failing;
}

static restride_status stop_failing(struct trial *trial, restride_status status)
{
    trial->allocations = allocations;
    failing_allocation = 0;
    return status;
}

static void digest(struct trial *trial, const void *bytes, size_t count)
{
    for (size_t i = 0; i < count; i++)
        trial->digest = trial->digest * 1099511628211U + ((const unsigned char *)bytes)[i];
}

static restride_status digest_text(struct trial *trial, restride_status status, char **text)
{
    TRY(status);
    digest(trial, *text, strlen(*text));
    restride_text_free(*text);
    return RESTRIDE_OK;
}

static restride_status set_input(restride_request *request, const restride_value_info *info)
{
    static float data[4096];
    for (size_t i = 0; i < COUNT_OF(data); i++)
        data[i] = (float)(i * 7 % 23) / 8 - 1;
    restride_tensor input = {RESTRIDE_FLOAT32, info->shape, data};
    for (int axis = 0; axis < input.shape.rank; axis++)
        input.shape.dims[axis] = input.shape.dims[axis] < 0 ? 3 : input.shape.dims[axis];
    return info->container ? restride_request_set_input_items(request, 0, (restride_tensor[]){input, input}, 2)
                           : restride_request_set_input(request, 0, &input);
}

static restride_status run_once(struct trial *trial, restride_model *model, restride_request **request)
{
    if (!*request)
        TRY(restride_request_create(model, request));
    TRY(set_input(*request, restride_model_input(model, 0)));
    TRY(restride_request_run(*request));
    restride_tensor output;
    size_t bytes;
    TRY(restride_request_output(*request, 0, &output));
    TRY(shape_bytes(&output.shape, output.type, &bytes));
    trial->digest = 0;
    digest(trial, output.data, bytes);
    return RESTRIDE_OK;
}

static restride_status finish(restride_model *model, restride_request *request, restride_status status)
{
    restride_request_free(request);
    restride_model_free(model);
    return status;
}

static restride_status loading(struct trial *trial)
{
    restride_model *model = NULL;
    restride_request *request = NULL;
    start_failing(trial);
    TRY(stop_failing(trial, restride_model_load(trial->path, &options, &model)));
    REQUIRE_OK(run_once(trial, model, &request));
    return finish(model, request, RESTRIDE_OK);
}

/* After a failure, the same request must give the right result. */
static restride_status running(struct trial *trial)
{
    restride_model *model;
    restride_request *request = NULL;
    REQUIRE_OK(restride_model_load(trial->path, &options, &model));
    start_failing(trial);
    restride_status status = stop_failing(trial, run_once(trial, model, &request));
    if (status == RESTRIDE_OUT_OF_MEMORY)
        REQUIRE_OK(status = run_once(trial, model, &request));
    return finish(model, request, status);
}

static restride_status write_reports(struct trial *trial, restride_model *model, restride_request *request)
{
    char *text;
    for (restride_report report = RESTRIDE_REPORT_TEXT; report <= RESTRIDE_REPORT_EXPLANATION; report++)
        TRY(digest_text(trial, restride_request_report(request, report, &text), &text));
    TRY(digest_text(trial, restride_request_describe_fallbacks(request, &text), &text));
    const restride_model_bytes source = {sizeof source, .path = trial->path};
    TRY(digest_text(trial, restride_request_advise(request, &source, &options, RESTRIDE_REPORT_EXPLANATION, &text),
                    &text));
    TRY(digest_text(trial, restride_model_describe_stages(model, &text), &text));
    restride_request_set_profiling(request, true);
    TRY(restride_request_run(request));
    for (restride_report report = RESTRIDE_REPORT_PROFILE; report <= RESTRIDE_REPORT_TRACE; report++)
        TRY(digest_text(&(struct trial){0}, restride_request_report(request, report, &text), &text));
    return RESTRIDE_OK;
}

static restride_status reporting(struct trial *trial)
{
    restride_model *model;
    restride_request *request = NULL;
    REQUIRE_OK(restride_model_load(trial->path, &options, &model));
    REQUIRE_OK(run_once(trial, model, &request));
    start_failing(trial);
    return finish(model, request, stop_failing(trial, write_reports(trial, model, request)));
}

static restride_status describing(struct trial *trial)
{
    char *text;
    start_failing(trial);
    restride_status status = digest_text(trial, restride_describe(trial->path, &options, &text), &text);
    if (status == RESTRIDE_OK)
        status = digest_text(trial, restride_dump_after(trial->path, &options, "split-into-stages", &text), &text);
    return stop_failing(trial, status);
}

static restride_status convert(const char *path, const char *output_path)
{
    const restride_convert_options to = {sizeof to, output_path};
    return restride_convert(path, &options, &to, NULL);
}

static restride_status convert_to(struct trial *trial, const char *output_path, const char *stem)
{
    start_failing(trial);
    const restride_status status = stop_failing(trial, convert(trial->path, output_path));
    const struct found_files *found = find_files(stem);
    REQUIRE_THAT(status == RESTRIDE_OK || !found->count, "%s is left", found->paths[0]);
    for (size_t i = 0; i < found->count; i++) {
        char bytes[1 << 16];
        FILE *file = fopen(found->paths[i], "rb");
        REQUIRE(file);
        digest(trial, bytes, fread(bytes, 1, sizeof bytes, file));
        REQUIRE(fclose(file) == 0 && remove(found->paths[i]) == 0);
    }
    return status;
}

static const char *written_onnx, *written_xml, *all_written;

static restride_status converting_to_onnx(struct trial *trial)
{
    return convert_to(trial, written_onnx, all_written);
}

static restride_status converting_to_xml(struct trial *trial)
{
    return convert_to(trial, written_xml, all_written);
}

/* The trials */

static int lowest_free_descriptor(void)
{
    const int descriptor = dup(STDERR_FILENO);
    close(descriptor);
    return descriptor;
}

static void fail_in_turn(restride_status (*job)(struct trial *), const char *job_name, const char *path)
{
    struct trial whole = {path};
    REQUIRE_OK(job(&whole));
    const long blocks = live_blocks, stride = getenv("RESTRIDE_LONG_TESTS") ? 1 : whole.allocations / SAMPLES + 1;
    const int descriptor = lowest_free_descriptor();
    for (long failing = (stride + 1) / 2; failing <= whole.allocations; failing += stride) {
        struct trial trial = {path, failing};
        const restride_status status = job(&trial);
        const char *fault = NULL;
        if (status == RESTRIDE_OK && trial.digest != whole.digest)
            fault = "the result is wrong";
        else if (status != RESTRIDE_OK && (status != RESTRIDE_OUT_OF_MEMORY || !strstr(status_message(), "of memory")))
            fault = status_message();
        else if (live_blocks != blocks || lowest_free_descriptor() != descriptor)
            fault = "memory or a file is lost";
        REQUIRE_THAT(!fault, "%s %s, without allocation %ld of %ld: %s", job_name, path, failing, whole.allocations,
                     fault);
    }
}

#define FAIL_IN_TURN(job, path) fail_in_turn(job, #job, path)

static void fail_everywhere(const char *text, bool suits_xml)
{
    written_onnx = temp_path("written.onnx");
    written_xml = temp_path("written.xml");
    all_written = temp_path("written");
    const char *paths[] = {temp_file("model.rir", text, strlen(text)), temp_path("model.onnx"), temp_path("model.xml")};
    for (size_t i = 0; i < COUNT_OF(paths) - !suits_xml; i++) {
        if (i)
            REQUIRE_OK(convert(paths[0], paths[i]));
        FAIL_IN_TURN(loading, paths[i]);
        FAIL_IN_TURN(describing, paths[i]);
    }
    FAIL_IN_TURN(running, paths[0]);
    FAIL_IN_TURN(reporting, paths[0]);
    FAIL_IN_TURN(converting_to_onnx, paths[1]);
    if (suits_xml)
        FAIL_IN_TURN(converting_to_xml, paths[1]);
}

static void a_static_network(void)
{
    fail_everywhere("input %x : float32[1,16,6,6]; %w = Expand(0.25, [16,16,3,3]); %c = Conv(%x, %w) {pads=[1,1,1,1]}\n"
                    "%r = Relu(%c); %a, %b = Split(%r, [4,12]) {axis=1}; %s = Sigmoid(%a)\n"
                    "%j = Concat(%b, %s) {axis=1}; %p = MaxPool(%j) {kernel_shape=[2,2]}; %y = Softmax(%p); output %y",
                    true);
}

static void a_network_of_changing_shapes(void)
{
    fail_everywhere("input %x : float32[n,m,8]; %w = Expand(0.5, [8,8]); %h = MatMul(%x, %w); %s = Shape(%h)\n"
                    "%rows = Slice(%s, [0], [1]); %dims = Concat(%rows, [-1]) {axis=0}; %f = Reshape(%h, %dims)\n"
                    "%t = Transpose(%f); %k, %i = TopK(%t, [2]) {axis=0}; %y = Tanh(%k); output %y",
                    true);
}

/* The name that is used twice, and the computed size, give it a second variant. */
static void a_network_with_assumptions(void)
{
    fail_everywhere("input %x : float32[n,n,8]; %s = Shape(%x); %rows = Slice(%s, [0], [1]); %twice = Mul(%rows, [2])\n"
                    "%dims = Concat(%twice, [-1]) {axis=0}; %f = Reshape(%x, %dims); %y = Tanh(%f); output %y",
                    true);
}

static void control_flow(void)
{
    fail_everywhere("input %x : float32[n]; const %go : bool[] = [1]\n"
                    "%sum = Loop(3, %go, %x, %x) {carried=1} body {\n"
                    "input %i : int64[]; input %c : bool[]; input %sum : float32[n]; input %x : float32[n]\n"
                    "%next = Add(%sum, %x); output %c; output %next }\n"
                    "%top = ReduceMax(%sum) {keepdims=0}; %is = Greater(%top, 0.0)\n"
                    "%z = If(%is, %sum) then { input %v : float32[n]; %e = Exp(%v); output %e }"
                    " else { input %v : float32[n]; %e = Neg(%v); output %e }\n"
                    "%at = NonZero(%z); %y = Gather(%z, %at); output %y",
                    true);
}

static void sequences(void)
{
    fail_everywhere("input %x : float32[n,4]; %s = SplitToSequence(%x); %e = Exp(%x); %t = SequenceInsert(%s, %e)\n"
                    "%u = SequenceErase(%t, 0); %y = ConcatFromSequence(%u) {axis=0}; output %y; output %u",
                    false);
}

TEST_MAIN(TEST(a_static_network), TEST(a_network_of_changing_shapes), TEST(a_network_with_assumptions),
          TEST(control_flow), TEST(sequences))
