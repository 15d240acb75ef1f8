/* One page that needs no other file: the files of page/, which the build embeds, around the JSON report. */
#include "serialize/report/writers.h"

#include <string.h>

static const unsigned char page[] = {
#include "report_page.inc"
    0};

#define PLAN_MARK "{{plan}}"

restride_status write_html_report(const struct plan_report *report, struct arena *arena, struct text *text)
{
    const char *start = (const char *)page, *mark = strstr(start, PLAN_MARK);
    text_append_bytes(text, start, (size_t)(mark - start));
    TRY(write_json_report(report, arena, text));
    text_append(text, mark + strlen(PLAN_MARK));
    return RESTRIDE_OK;
}
