/* The platform layer does the same on every system. */
#include "base/memory.h"
#include "base/platform/file.h"
#include "base/platform/heap.h"
#include "base/platform/private_folder.h"
#include "base/platform/process.h"
#include "base/platform/program.h"
#include "tests/support/suite.h"
#include "tests/support/temp_folder.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>

static bool has_contents(const char *path, const char *expected)
{
    struct byte_source *source;
    char *contents;
    REQUIRE_OK(source_open(path, &source));
    REQUIRE_OK(source_read_all(source, &contents));
    source_release(source);
    const bool is_same = strcmp(contents, expected) == 0;
    memory_free(contents);
    return is_same;
}

static bool has_drives(void)
{
    return strchr(path_separators, '\\');
}

static void paths_split_as_the_system_reads_them(void)
{
    static const struct {
        const char *path, *unix_name, *windows_name;
        size_t unix_root, windows_root;
    } cases[] = {
        {"a/b.onnx", "b.onnx", "b.onnx", 0, 0},
        {"/a/", "", "", 1, 1},
        {"a\\b", "a\\b", "b", 0, 0},
        {"C:b", "C:b", "b", 0, 2},
        {"c:\\a/b", "b", "b", 0, 3},
        {"\\\\server\\share\\b", "\\\\server\\share\\b", "b", 0, 15},
        {"\\\\?\\C:\\b", "\\\\?\\C:\\b", "b", 0, 7},
        {"//?/UNC/server/share/b", "b", "b", 1, 21},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        const char *path = cases[i].path;
        REQUIRE_THAT(strcmp(path_name(path), has_drives() ? cases[i].windows_name : cases[i].unix_name) == 0, "%s",
                     path);
        REQUIRE_THAT(path_root_length(path) == (has_drives() ? cases[i].windows_root : cases[i].unix_root), "%s", path);
    }
}

static bool is_the_wanted_name(void *wanted, const char *name)
{
    *(const char **)wanted = *(const char **)wanted && strcmp(*(const char **)wanted, name) == 0 ? "found" : NULL;
    return true;
}

static void long_paths_in_any_script_can_be_written_listed_and_removed(void)
{
    static const char name[] = "mod\xc3\xa8le \xe6\xa8\xa1\xe5\x9e\x8b \xf0\x9f\x99\x82";
    char folder[PATH_MAX], path[PATH_MAX + 100];
    size_t length = (size_t)snprintf(folder, sizeof folder, "%s", temp_path("long"));
    while (length < 700)
        length += (size_t)snprintf(folder + length, sizeof folder - length, "/%s", name);
    (void)snprintf(path, sizeof path, "%s/%s", folder, name);
    REQUIRE(make_folders(folder, 0777));
    for (int turn = 0; turn < 2; turn++) {
        struct file_writer *writer;
        REQUIRE_OK(file_writer_open(path, &writer));
        REQUIRE_OK(file_writer_write(writer, turn ? "two\n\x1a" : "one\r\n", 5));
        REQUIRE_OK(file_writers_commit(&writer, 1));
        file_writer_free(writer);
        REQUIRE(has_contents(path, turn ? "two\n\x1a" : "one\r\n"));
    }
    const char *wanted = name;
    REQUIRE(list_names(folder, is_the_wanted_name, &wanted) && wanted && strcmp(wanted, "found") == 0);
    remove_tree(temp_path("long"));
    REQUIRE(!path_is_taken(temp_path("long")));
}

static void a_draft_is_abandoned_only_without_its_writer(void)
{
    struct private_folder folder;
    struct draft draft;
    struct mapping mapping;
    REQUIRE_OK(private_folder_open(temp_path("cache/inner"), true, &folder));
    REQUIRE_OK(draft_open(&folder, "entry", 3, &draft));
    REQUIRE_OK(draft_write(&draft, "abc", 3));
    REQUIRE(!draft_is_abandoned(&folder, draft.name) && !private_folder_has(&folder, "entry"));
    REQUIRE_OK(draft_commit(&draft, true));
    draft_close(&draft);
    REQUIRE(draft_is_abandoned(&folder, "entry"));
    REQUIRE(private_folder_map(&folder, "entry", &mapping) == MAPPED && memcmp(mapping.bytes, "abc", 3) == 0);
    mapping_close(&mapping);
    private_folder_close(&folder);
}

static void an_aligned_block_can_be_resized(void)
{
    char *block = heap_aligned(100, 256);
    REQUIRE(block && (uintptr_t)block % 256 == 0 && heap_block_bytes(block) >= 100);
    memset(block, 7, 100);
    REQUIRE((block = heap_resize(block, 1 << 20)) && block[0] == 7 && block[99] == 7 && (uintptr_t)block % 16 == 0);
    heap_free(block);
}

static void streams_in_memory_nest_and_start_empty(void)
{
    for (int turn = 0; turn < 2; turn++) {
        struct memory_file outer, inner;
        REQUIRE(memory_stream_open(&outer) && memory_stream_open(&inner));
        fputs(turn ? "a\n" : "a longer one\n", outer.stream);
        char *nothing = memory_stream_close(&inner), *text = memory_stream_close(&outer);
        REQUIRE(nothing && !*nothing && text && strcmp(text, turn ? "a\n" : "a longer one\n") == 0);
        free(nothing);
        free(text);
    }
}

static void the_environment_is_utf8(void)
{
    REQUIRE(setenv("RESTRIDE_TRIAL", "\xe6\xa8\xa1", 1) == 0);
    REQUIRE(strcmp(environment_variable("RESTRIDE_TRIAL"), "\xe6\xa8\xa1") == 0);
    REQUIRE(unsetenv("RESTRIDE_TRIAL") == 0 && !environment_variable("RESTRIDE_TRIAL"));
}

TEST_MAIN(TEST(paths_split_as_the_system_reads_them), TEST(long_paths_in_any_script_can_be_written_listed_and_removed),
          TEST(a_draft_is_abandoned_only_without_its_writer), TEST(an_aligned_block_can_be_resized),
          TEST(streams_in_memory_nest_and_start_empty), TEST(the_environment_is_utf8))
