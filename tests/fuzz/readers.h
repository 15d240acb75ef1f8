/* What the fuzzer does with one input, for each reader. The sanitizers find most faults; these functions return
 * RESTRIDE_INTERNAL_ERROR for the rest. Any other status is the product's right. */
#ifndef TESTS_FUZZ_READERS_H
#define TESTS_FUZZ_READERS_H

#include "restride/types.h"

struct fuzz_input {
    const uint8_t *data;
    size_t size;
    const char *folder; /* for scratch files */
};

struct fuzz_reader {
    const char *name;
    restride_status (*read)(const struct fuzz_input *input);
};

/* "onnx", "xml", "text", "tensor", "profile" or "cache"; NULL for any other name. */
const struct fuzz_reader *fuzz_reader_named(const char *name);

/* These load, plan, run, report and sometimes convert. An input of IR XML is the XML, a zero byte and the weights. */
restride_status fuzz_onnx(const struct fuzz_input *input);
restride_status fuzz_xml(const struct fuzz_input *input);
restride_status fuzz_text(const struct fuzz_input *input);

/* An input is a cache's file, or the index of a model's file and then that of a supplement. */
restride_status fuzz_cache_entry(const struct fuzz_input *input);

struct scratch_path {
    char chars[4096];
};

struct scratch_path scratch_path(const struct fuzz_input *input, const char *name);
restride_status write_scratch_file(const char *path, const void *bytes, size_t size);

#endif
