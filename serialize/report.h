#ifndef SERIALIZE_REPORT_H
#define SERIALIZE_REPORT_H

#include "ir/plan.h"
#include "restride/restride.h"

restride_status report_write(const struct plan_report *report, restride_report format, struct text *text);

#endif
