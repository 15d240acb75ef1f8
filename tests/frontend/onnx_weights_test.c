/* Weights inside an ONNX file and beside it. */
#include "base/platform/paths.h"
#include "tests/frontend/onnx_bytes.h"
#include "tests/support/system.h"

#include <fcntl.h>
#include <pthread.h>
#include <sys/stat.h>
#include <unistd.h>
#include <utime.h>

enum { LENGTH = 5000, BYTES = LENGTH * sizeof(float), FEW_DESCRIPTORS = 64 };

/* 0, 1, 2 and so on, twice as long as a weight. */
static const float *counting(void)
{
    static float values[2 * LENGTH];
    for (size_t i = 0; i < COUNT_OF(values); i++)
        values[i] = (float)i;
    return values;
}

static void require_counting(struct value *value, int first, bool is_in_file)
{
    REQUIRE(value->constant && (value->constant->source != NULL) == is_in_file);
    REQUIRE_OK(value_load(value));
    for (int i = 0; i < LENGTH; i++)
        REQUIRE(((const float *)value->tensor.data)[i] == (float)(first + i));
}

static void require_counting_output(struct bytes model, bool is_in_file)
{
    struct graph *graph = imported(model);
    require_counting(graph->outputs.items[0].value, 0, is_in_file);
    graph_free(graph);
}

static void large_weights_stay_in_the_file(void)
{
    static const unsigned data_fields[] = {9, 4};
    for (size_t i = 0; i < COUNT_OF(data_fields); i++) {
        const struct bytes tensor = JOIN(vector_header("w", LENGTH), data_field(data_fields[i], counting(), BYTES));
        require_counting_output(MODEL(message_field(5, tensor), output("w")), true);
        const struct bytes value = MESSAGE(5, text_field(1, "value"), message_field(5, tensor), number_field(20, 4));
        require_counting_output(MODEL(MESSAGE(1, text_field(2, "c"), text_field(4, "Constant"), value), output("c")),
                                true);
    }
}

static void floats_in_several_pieces_keep_their_order(void)
{
    const struct bytes pieces =
        JOIN(data_field(4, counting(), BYTES / 2), data_field(4, counting() + LENGTH / 2, BYTES / 2));
    require_counting_output(MODEL(MESSAGE(5, vector_header("w", LENGTH), pieces), output("w")), false);
}

static void an_initializer_that_is_an_input_is_a_constant(void)
{
    struct graph *graph = imported(MODEL(MESSAGE(5, vector_header("w", LENGTH), data_field(9, counting(), BYTES)),
                                         vector_input("w", number_field(1, LENGTH)), output("w")));
    REQUIRE(graph->inputs.count == 0 && graph->outputs.items[0].value->constant);
    graph_free(graph);
}

static restride_status import_weight(struct bytes tensor)
{
    return try_import(MODEL(message_field(5, tensor), output("w")));
}

static void data_must_match_the_dims(void)
{
    REQUIRE_ERROR(import_weight(JOIN(vector_header("w", LENGTH + 1), data_field(9, counting(), BYTES))),
                  "constant \"w\": it holds 20000 bytes of data, but float32[5001] takes 20004");
    REQUIRE_ERROR(import_weight(vector_header("w", (int64_t)1 << 40)), "holds 0 bytes");
    REQUIRE_ERROR(import_weight(vector_header("w", INT64_MAX)), "too large");
    REQUIRE_ERROR(import_weight(vector_header("w", -1)), "dim 0 is -1");
    /* The fields with which the reader notes a span are not a file's to set. */
    REQUIRE_ERROR(import_weight(JOIN(vector_header("w", 1), number_field(1000, 9), number_field(1002, 4))),
                  "holds 0 bytes");
}

static struct bytes entry(const char *key, const char *value)
{
    return MESSAGE(13, text_field(1, key), text_field(2, value));
}

static struct bytes external(const char *name, const char *location)
{
    return JOIN(vector_header(name, LENGTH), number_field(14, 1), entry("location", location));
}

static void external_weights_share_one_open_file(void)
{
    temp_file("weights.bin", counting(), 2 * BYTES);
    struct graph *graph = imported(
        MODEL(message_field(5, external("a", "weights.bin")),
              MESSAGE(5, external("b", "./sub/../weights.bin"), entry("offset", "12"), entry("length", "20000")),
              output("a"), output("b")));
    const struct graph_output *outputs = graph->outputs.items;
    REQUIRE(outputs[0].value->constant->source == outputs[1].value->constant->source);
    require_counting(outputs[0].value, 0, true);
    require_counting(outputs[1].value, 3, true);
    graph_free(graph);
}

static void bad_external_data_is_named(void)
{
    temp_file("weights.bin", counting(), BYTES);
    const struct bytes weight = external("w", "weights.bin");
    REQUIRE_ERROR(import_weight(external("w", "absent.bin")), "absent.bin: cannot open");
    REQUIRE_ERROR(import_weight(external("w", "")), "no location");
    REQUIRE_ERROR(import_weight(JOIN(weight, entry("offset", "4"))), "past the end of");
    REQUIRE_ERROR(import_weight(JOIN(weight, entry("offset", "-4"))), "no size");
    REQUIRE_ERROR(import_weight(JOIN(weight, entry("offset", "99999999999999999999"))), "no size");
    REQUIRE_ERROR(import_weight(JOIN(weight, entry("length", "8"))), "has 8 bytes");
}

static void a_length_of_zero_is_no_length(void)
{
    temp_file("weights.bin", counting(), 2 * BYTES);
    struct graph *graph = imported(
        MODEL(MESSAGE(5, external("w", "weights.bin"), entry("offset", "12"), entry("length", "0")), output("w")));
    require_counting(graph->outputs.items[0].value, 3, true);
    graph_free(graph);
}

/* Only the second file is open afterwards. */
static struct graph *import_two_files(void)
{
    temp_file("first.bin", counting(), BYTES);
    temp_file("second.bin", counting(), BYTES);
    return imported(MODEL(message_field(5, external("a", "first.bin")), message_field(5, external("b", "second.bin")),
                          output("a"), output("b")));
}

static void require_first_file_is_refused(struct graph *graph)
{
    REQUIRE_ERROR(value_load(graph->outputs.items[0].value), "first.bin: it was changed or replaced");
    graph_free(graph);
    REQUIRE(unlink(temp_path("first.bin")) == 0);
}

static void a_file_that_is_swapped_between_opens_is_noticed(void)
{
    struct graph *graph = import_two_files();
    REQUIRE(rename(temp_file("other.bin", counting() + 1, BYTES), temp_path("first.bin")) == 0);
    require_first_file_is_refused(graph);

    graph = import_two_files();
    REQUIRE(utime(temp_file("first.bin", counting() + 1, BYTES), &(struct utimbuf){1 << 30, 1 << 30}) == 0);
    require_first_file_is_refused(graph);

    SKIP_UNLESS(make_symbolic_link("second.bin", temp_path("other.bin")));
    graph = import_two_files();
    REQUIRE(rename(temp_path("other.bin"), temp_path("first.bin")) == 0);
    require_first_file_is_refused(graph);
}

static void a_new_hard_link_is_no_change(void)
{
    struct graph *graph = import_two_files();
    REQUIRE(make_hard_link(temp_path("first.bin"), temp_path("hard.bin")));
    require_counting(graph->outputs.items[0].value, 0, true);
    require_counting(graph->outputs.items[1].value, 0, true);
    graph_free(graph);
}

struct reader {
    const struct constant *constant;
    bool has_failed;
};

static void *read_repeatedly(void *argument)
{
    struct reader *reader = argument;
    for (size_t i = 0; i < LENGTH; i++) {
        float found;
        reader->has_failed |=
            constant_read(reader->constant, i * sizeof found, sizeof found, &found) != RESTRIDE_OK || found != (float)i;
    }
    return NULL;
}

static void readers_take_turns_with_the_last_descriptor(void)
{
    SKIP_UNLESS(limit_open_files(FEW_DESCRIPTORS));
    struct graph *graph = import_two_files();
    int fillers[FEW_DESCRIPTORS], filler_count = 0;
    while ((fillers[filler_count] = dup(STDOUT_FILENO)) >= 0)
        filler_count++;
    struct reader readers[4];
    pthread_t threads[COUNT_OF(readers)];
    for (size_t i = 0; i < COUNT_OF(readers); i++) {
        readers[i] = (struct reader){graph->outputs.items[i % 2].value->constant};
        REQUIRE(pthread_create(&threads[i], NULL, read_repeatedly, &readers[i]) == 0);
    }
    bool has_failed = false;
    for (size_t i = 0; i < COUNT_OF(readers); i++)
        has_failed |= pthread_join(threads[i], NULL) != 0 || readers[i].has_failed;
    while (filler_count)
        close(fillers[--filler_count]);
    REQUIRE(limit_open_files(0) && !has_failed);
    graph_free(graph);
}

static restride_status import_from_snapshot(const char *location)
{
    const struct bytes model = MODEL(message_field(5, external("w", location)), output("w"));
    temp_file("blobs/1", model.data, model.count);
    struct graph *graph;
    TRY(frontend_import(temp_path("snapshot/model.onnx"), NULL, &graph));
    require_counting(graph->outputs.items[0].value, 0, true);
    graph_free(graph);
    return RESTRIDE_OK;
}

static void external_data_may_be_a_link_but_cannot_name_another_folder(void)
{
    REQUIRE(mkdir(temp_path("blobs"), 0700) == 0 && mkdir(temp_path("snapshot"), 0700) == 0);
    const char *blob = temp_file("blobs/2", counting(), BYTES);
    temp_text("blobs/1", "");
    SKIP_UNLESS(make_symbolic_link("../blobs/1", temp_path("snapshot/model.onnx")));
    REQUIRE(make_symbolic_link("../blobs/2", temp_path("snapshot/model.data")));
    REQUIRE(make_symbolic_link("../blobs", temp_path("snapshot/link")));
    REQUIRE_OK(import_from_snapshot("model.data"));
    REQUIRE_ERROR(import_from_snapshot(blob), "outside the model's folder");
    REQUIRE_ERROR(import_from_snapshot("../blobs/2"), "outside the model's folder");
    REQUIRE_ERROR(import_from_snapshot("a/./../../blobs/2"), "outside the model's folder");
    REQUIRE_ERROR(import_from_snapshot("link/../blobs/2"), "snapshot/blobs/2: cannot open");
}

static restride_status import_beside(const char *location)
{
    const struct bytes model = MODEL(message_field(5, external("w", location)), output("w"));
    struct graph *graph;
    TRY(frontend_import(temp_file("inner/model.onnx", model.data, model.count), NULL, &graph));
    require_counting(graph->outputs.items[0].value, 0, true);
    graph_free(graph);
    return RESTRIDE_OK;
}

static void drives_and_backslashes_do_not_lead_out_of_the_folder(void)
{
    SKIP_UNLESS(strchr(path_separators, '\\'));
    REQUIRE(make_folders(temp_path("inner/parts"), 0777));
    temp_file("inner/parts/w.bin", counting(), BYTES);
    const char *outside = temp_file("outside.bin", counting(), BYTES);
    REQUIRE_OK(import_beside("parts\\w.bin"));
    REQUIRE_OK(import_beside(".\\other\\..\\parts/w.bin"));
    const char *const escapes[] = {outside,         "..\\outside.bin", "parts\\..\\../outside.bin",
                                   "C:outside.bin", "\\outside.bin",   "\\\\?\\C:\\outside.bin",
                                   "\\\\.\\NUL"};
    for (size_t i = 0; i < COUNT_OF(escapes); i++)
        REQUIRE_ERROR(import_beside(escapes[i]), "outside the model's folder");
    const char *const aliases[] = {".. \\outside.bin", "parts\\w.bin.", "parts\\w.bin:stream", "parts\\C:w.bin"};
    for (size_t i = 0; i < COUNT_OF(aliases); i++)
        REQUIRE_ERROR(import_beside(aliases[i]), "no plain name");
}

TEST_MAIN(TEST(drives_and_backslashes_do_not_lead_out_of_the_folder), TEST(large_weights_stay_in_the_file),
          TEST(floats_in_several_pieces_keep_their_order), TEST(an_initializer_that_is_an_input_is_a_constant),
          TEST(data_must_match_the_dims), TEST(external_weights_share_one_open_file), TEST(bad_external_data_is_named),
          TEST(a_length_of_zero_is_no_length), TEST(a_file_that_is_swapped_between_opens_is_noticed),
          TEST(a_new_hard_link_is_no_change), TEST(readers_take_turns_with_the_last_descriptor),
          TEST(external_data_may_be_a_link_but_cannot_name_another_folder))
