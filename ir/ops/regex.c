#include "ir/ops/regex.h"

#include "base/memory.h"

#include <inttypes.h>
#include <utf8proc.h>

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

enum { FIRST_WORKSPACE = 512, LARGEST_WORKSPACE = 1 << 16, MOST_NESTED_CALLS = 64, MESSAGE_BYTES = 128 };

struct regex {
    pcre2_general_context *allocator;
    pcre2_compile_context *compiling;
    pcre2_match_context *limits;
    pcre2_code *code;
    pcre2_match_data *match;
    int *workspace;
    size_t workspace_count;
};

static void *allocate(size_t bytes, void *context)
{
    (void)context;
    return memory_resize(NULL, bytes, 1);
}

static void release(void *memory, void *context)
{
    (void)context;
    memory_free(memory);
}

static restride_status failure(int error, restride_status status, const char *what)
{
    if (error == PCRE2_ERROR_NOMEMORY || error == PCRE2_ERROR_HEAP_FAILED)
        return OUT_OF_MEMORY();
    PCRE2_UCHAR message[MESSAGE_BYTES];
    pcre2_get_error_message(error, message, sizeof message);
    return FAIL(status, "the regular expression %s: %s", what, (const char *)message);
}

static restride_status compile(const char *pattern, bool matches_whole, struct regex *regex)
{
    TRY_ALLOC(regex->allocator = pcre2_general_context_create(allocate, release, NULL));
    TRY_ALLOC(regex->compiling = pcre2_compile_context_create(regex->allocator));
    TRY_ALLOC(regex->limits = pcre2_match_context_create(regex->allocator));
    TRY_ALLOC(regex->match = pcre2_match_data_create(1, regex->allocator));
    regex->workspace_count = FIRST_WORKSPACE;
    TRY_ALLOC(regex->workspace = memory_resize(NULL, regex->workspace_count, sizeof *regex->workspace));
    pcre2_set_newline(regex->compiling, PCRE2_NEWLINE_LF);
    pcre2_set_depth_limit(regex->limits, MOST_NESTED_CALLS);
    const uint32_t options = PCRE2_UTF | PCRE2_DOLLAR_ENDONLY | PCRE2_NEVER_BACKSLASH_C |
                             (matches_whole ? PCRE2_ANCHORED | PCRE2_ENDANCHORED : 0);
    int error;
    size_t offset;
    regex->code = pcre2_compile((PCRE2_SPTR)pattern, PCRE2_ZERO_TERMINATED, options, &error, &offset, regex->compiling);
    if (!regex->code)
        return failure(error, RESTRIDE_INVALID_MODEL, "is malformed");
    uint32_t back_references;
    pcre2_pattern_info(regex->code, PCRE2_INFO_BACKREFMAX, &back_references);
    return back_references ? INVALID_MODEL("the regular expression has a back reference, which ONNX does not allow")
                           : RESTRIDE_OK;
}

restride_status regex_compile(const char *pattern, bool matches_whole, struct regex **regex)
{
    TRY_ALLOC(*regex = memory_zeroed(1, sizeof **regex));
    const restride_status status = compile(pattern, matches_whole, *regex);
    if (status != RESTRIDE_OK) {
        regex_free(*regex);
        *regex = NULL;
    }
    return status;
}

void regex_free(struct regex *regex)
{
    if (!regex)
        return;
    memory_free(regex->workspace);
    pcre2_match_data_free(regex->match);
    pcre2_code_free(regex->code);
    pcre2_match_context_free(regex->limits);
    pcre2_compile_context_free(regex->compiling);
    pcre2_general_context_free(regex->allocator);
    memory_free(regex);
}

restride_status regex_find(struct regex *regex, struct substring text, size_t start, struct substring *match)
{
    *match = (struct substring){0};
    const int result = pcre2_dfa_match(regex->code, (PCRE2_SPTR)text.chars, text.length, start, PCRE2_NO_UTF_CHECK,
                                       regex->match, regex->limits, regex->workspace, regex->workspace_count);
    if (result == PCRE2_ERROR_DFA_WSSIZE && regex->workspace_count < LARGEST_WORKSPACE) {
        int *larger = memory_resize(regex->workspace, 2 * regex->workspace_count, sizeof *larger);
        TRY_ALLOC(larger);
        regex->workspace = larger;
        regex->workspace_count *= 2;
        return regex_find(regex, text, start, match);
    }
    if (result < 0)
        return result == PCRE2_ERROR_NOMATCH ? RESTRIDE_OK
                                             : failure(result, RESTRIDE_LIMIT_EXCEEDED, "cannot be matched");
    const size_t *bounds = pcre2_get_ovector_pointer(regex->match);
    *match = (struct substring){text.chars + bounds[0], bounds[1] - bounds[0]};
    return RESTRIDE_OK;
}

restride_status check_utf8(struct substring text, int64_t index)
{
    for (size_t at = 0; at < text.length;) {
        utf8proc_int32_t code;
        const uint8_t *next = (const uint8_t *)text.chars + at;
        const utf8proc_ssize_t bytes =
            *next < 0x80 ? 1 : utf8proc_iterate(next, (utf8proc_ssize_t)(text.length - at), &code);
        if (bytes < 0)
            return INVALID_ARGUMENT("string %" PRId64 " is not UTF-8 at byte %zu", index, at);
        at += (size_t)bytes;
    }
    return RESTRIDE_OK;
}
