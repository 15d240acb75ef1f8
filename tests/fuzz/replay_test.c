/* Takes the inputs in tests/fuzz/inputs, where fixed findings are kept, through the code that the fuzzer drives. */
#include "tests/fuzz/readers.h"
#include "tests/support/suite.h"
#include "tests/support/temp_folder.h"

#include <stdio.h>
#include <string.h>

static void replay(const char *path)
{
    static uint8_t data[1 << 15];
    FILE *file = fopen(path, "rb");
    REQUIRE_THAT(file, "cannot open %s", path);
    const size_t size = fread(data, 1, sizeof data, file);
    REQUIRE(fclose(file) == 0 && size < sizeof data);

    char name[16];
    const struct fuzz_reader *reader =
        sscanf(strrchr(path, '/'), "/%15[a-z]", name) == 1 ? fuzz_reader_named(name) : NULL;
    REQUIRE_THAT(reader, "the name of %s must start with that of a reader", path);
    REQUIRE_THAT(reader->read(&(struct fuzz_input){data, size, temp_path(".")}) != RESTRIDE_INTERNAL_ERROR, "%s: %s",
                 path, status_message());
}

static void earlier_findings_run_or_are_refused(void)
{
    const struct found_files *found = find_files("tests/fuzz/inputs/");
    REQUIRE(found->count);
    for (size_t i = 0; i < found->count; i++)
        replay(found->paths[i]);
}

TEST_MAIN(TEST(earlier_findings_run_or_are_refused))
