#ifndef SERIALIZE_REPORT_TABLE_H
#define SERIALIZE_REPORT_TABLE_H

#include "base/text.h"

/* Lines up `rows`, which end in newlines and have tabs between their cells, and frees them. `alignments` has an 'l' or
 * an 'r' for each column. A row's last cell, if it is aligned to the left, may run on over the columns after it. */
void append_table(struct text *text, struct text *rows, const char *alignments);

#endif
