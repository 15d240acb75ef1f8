/* libFuzzer's entry points. RESTRIDE_FUZZ_READER names the reader, and TMPDIR where its scratch files go. */
#include "base/platform/paths.h"
#include "tests/fuzz/mutate.h"
#include "tests/fuzz/readers.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

/* NOLINTBEGIN(readability-identifier-naming) */
RESTRIDE_API int LLVMFuzzerInitialize(int *argc, char ***argv);
RESTRIDE_API int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);
RESTRIDE_API size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t capacity, unsigned seed);
size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t capacity);
/* NOLINTEND(readability-identifier-naming) */

static const struct fuzz_reader *reader;
static struct scratch_path folder;

static void remove_folder(void)
{
    remove_tree(folder.chars);
}

int LLVMFuzzerInitialize(int *argc, char ***argv)
{
    (void)argc, (void)argv;
    const char *name = getenv("RESTRIDE_FUZZ_READER"), *parent = getenv("TMPDIR");
    reader = name ? fuzz_reader_named(name) : NULL;
    if (!reader) {
        fputs("Set RESTRIDE_FUZZ_READER to onnx, xml, text, tensor, profile or cache.\n", stderr);
        exit(2);
    }
    folder = scratch_path(&(struct fuzz_input){.folder = parent ? parent : "/tmp"}, "restride-fuzz-XXXXXX");
    if (!mkdtemp(folder.chars)) {
        perror(folder.chars);
        exit(2);
    }
    return atexit(remove_folder);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (reader->read(&(struct fuzz_input){data, size, folder.chars}) == RESTRIDE_INTERNAL_ERROR) {
        fprintf(stderr, "Internal error: %s\n", status_message());
        abort();
    }
    return 0;
}

size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t capacity, unsigned seed)
{
    struct mutant mutant = {data, size, capacity, seed};
    const bool may_be_wire = strcmp(reader->name, "onnx") == 0 || strcmp(reader->name, "tensor") == 0;
    if (size && strcmp(reader->name, "cache") != 0 && choose(&mutant.choices, 6))
        for (int attempt = 0; attempt < 4; attempt++)
            if ((may_be_wire && attempt < 3 ? mutate_wire : mutate_text)(&mutant))
                return mutant.size;
    return LLVMFuzzerMutate(data, size, capacity);
}
