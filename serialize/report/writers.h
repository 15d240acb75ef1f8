/* One writer for each format. The arena holds what it needs while it writes. */
#ifndef SERIALIZE_REPORT_WRITERS_H
#define SERIALIZE_REPORT_WRITERS_H

#include "serialize/report/facts.h"

typedef restride_status report_writer(const struct plan_report *report, struct arena *arena, struct text *text);

report_writer write_steps_report;
report_writer write_json_report;
report_writer write_execution_graph;
report_writer write_dot_report;
report_writer write_html_report;
report_writer write_explanation;
report_writer write_profile_report;
report_writer write_trace_report;
report_writer write_fallbacks;
report_writer write_byte_exits;
report_writer write_precisions;
report_writer write_breakdown;
report_writer write_advice;

#endif
