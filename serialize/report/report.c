#include "serialize/report.h"

#include "serialize/report/writers.h"

restride_status report_write(const struct plan_report *report, restride_report format, struct text *text)
{
    static report_writer *const writers[] = {
        [RESTRIDE_REPORT_TEXT] = write_steps_report,
        [RESTRIDE_REPORT_JSON] = write_json_report,
        [RESTRIDE_REPORT_EXECUTION_GRAPH] = write_execution_graph,
        [RESTRIDE_REPORT_DOT] = write_dot_report,
        [RESTRIDE_REPORT_HTML] = write_html_report,
        [RESTRIDE_REPORT_EXPLANATION] = write_explanation,
        [RESTRIDE_REPORT_PROFILE] = write_profile_report,
        [RESTRIDE_REPORT_TRACE] = write_trace_report,
    };
    if ((size_t)format >= COUNT_OF(writers))
        return INVALID_ARGUMENT("there is no report number %d", (int)format);
    if (!report->step_seconds && (format == RESTRIDE_REPORT_PROFILE || format == RESTRIDE_REPORT_TRACE))
        return INVALID_ARGUMENT("there is no profile for these inputs: turn profiling on and run the request first");
    struct arena arena = {0};
    const restride_status status = writers[format](report, &arena, text);
    arena_free(&arena);
    return status == RESTRIDE_OK && text->failed ? OUT_OF_MEMORY() : status;
}
