/* benchmark_app's counters, as it writes them or as a spreadsheet saves them again: for each request a header, a row
 * for each node, and a total. */
#include "name_table.h"
#include "readers.h"

#include <ctype.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

enum column { COLUMN_NAME, COLUMN_STATUS, COLUMN_OP, COLUMN_KERNEL, COLUMN_TIME, COLUMN_COUNT };

static const char *const headings[] = {"layerName", "execStatus", "layerType", "execType", "realTime (ms)"};

#define COLUMNS "layerName, execStatus, layerType, execType and realTime (ms)"

enum { MAX_FIELDS = 256 };

struct reader {
    struct profile *profile;
    char *at, delimiter;
    size_t line;
    char *fields[MAX_FIELDS]; /* of the current row, without the empty ones at its end */
    size_t field_count;
    size_t columns[COLUMN_COUNT], header_width; /* no width before the first header */
    struct name_table steps;
    size_t last_step;
    bool is_in_block;
    size_t block_rows, timed_blocks;
    double block_microseconds;
};

/* benchmark_app quotes nothing, so a quote opens a field only if another closes it. */
static char *closing_quote(char *field, char delimiter)
{
    if (*field != '"')
        return NULL;
    char *quote = strchr(field + 1, '"');
    while (quote && quote[1] == '"')
        quote = strchr(quote + 2, '"');
    return quote && (!quote[1] || quote[1] == delimiter || quote[1] == '\r' || quote[1] == '\n') ? quote : NULL;
}

static char *trimmed(char *start, char *end)
{
    while (start < end && isspace((unsigned char)end[-1]))
        end--;
    *end = '\0';
    return start + strspn(start, " \t");
}

/* Returns the character that ended the field. */
static char read_field(struct reader *reader, char **field)
{
    char *start = reader->at + strspn(reader->at, " "), *quote = closing_quote(start, reader->delimiter);
    char *stop = quote ? quote + 1 : start + strcspn(start, (char[]){reader->delimiter, '\r', '\n', '\0'});
    char *end = quote ? start : stop;
    for (const char *in = start + 1; quote && in < quote; in += *in == '"' ? 2 : 1)
        *end++ = *in;
    const char ending = *stop;
    reader->at = stop + (ending != '\0') + (ending == '\r' && stop[1] == '\n');
    *field = trimmed(start, end);
    return ending;
}

static void read_row(struct reader *reader)
{
    reader->line++;
    reader->field_count = 0;
    char ending = reader->delimiter;
    for (size_t count = 0; ending == reader->delimiter; count++) {
        char *field;
        ending = read_field(reader, &field);
        if (count < MAX_FIELDS) {
            reader->fields[count] = field;
            reader->field_count = *field ? count + 1 : reader->field_count;
        }
    }
}

static bool take_header(struct reader *reader)
{
    size_t columns[COLUMN_COUNT];
    for (size_t c = 0; c < COLUMN_COUNT; c++) {
        for (columns[c] = 0; columns[c] < reader->field_count; columns[c]++)
            if (strcasecmp(reader->fields[columns[c]], headings[c]) == 0)
                break;
        if (columns[c] == reader->field_count)
            return false;
    }
    memcpy(reader->columns, columns, sizeof columns);
    reader->header_width = reader->field_count;
    return true;
}

static char *cell(const struct reader *reader, enum column column)
{
    return reader->columns[column] < reader->field_count ? reader->fields[reader->columns[column]] : "";
}

static bool is_status(const char *field)
{
    field += strncasecmp(field, "Status.", 7) == 0 ? 7 : 0;
    return !strcasecmp(field, "EXECUTED") || !strcasecmp(field, "NOT_RUN") || !strcasecmp(field, "OPTIMIZED_OUT");
}

/* A name with the delimiter in it spills into the fields before the status. */
static void mend_name(struct reader *reader)
{
    const size_t name = reader->columns[COLUMN_NAME];
    size_t status = name + 1;
    while (status < reader->field_count && !is_status(reader->fields[status]))
        status++;
    if (reader->columns[COLUMN_STATUS] != name + 1 || status >= reader->field_count)
        return;
    char *end = strchr(reader->fields[name], '\0');
    for (size_t i = name + 1; i < status; i++) {
        const size_t length = strlen(reader->fields[i]);
        *end++ = reader->delimiter;
        end = (char *)memmove(end, reader->fields[i], length + 1) + length;
    }
    memmove(&reader->fields[name + 1], &reader->fields[status], (reader->field_count - status) * sizeof(char *));
    reader->field_count -= status - name - 1;
}

/* The last point or comma is the decimal one, and any before it group thousands. The total exposes a wrong guess. */
static bool read_time(const struct reader *reader, double *microseconds)
{
    const char *field = cell(reader, COLUMN_TIME);
    char plain[64], *end;
    size_t length = 0;
    for (const char *at = field; *at && length < sizeof plain - 1; at++) {
        if (*at != '.' && *at != ',')
            plain[length++] = *at;
        else if (!strpbrk(at + 1, ".,"))
            plain[length++] = '.';
    }
    plain[length] = '\0';
    *microseconds = 1e3 * strtod(plain, &end);
    return (length && !*end && is_plausible_time(*microseconds)) ||
           complain("%s: line %zu has \"%s\" under realTime (ms), which is no time", reader->profile->path,
                    reader->line, field);
}

/* An apostrophe keeps a name from being a formula. */
static const char *plain_name(const char *name)
{
    return name + (name[0] == '\'' && name[1] && strchr("=+-@' ", name[1]));
}

static bool is_boundary(const char *op)
{
    return strcmp(op, "Parameter") == 0 || strcmp(op, "Result") == 0 || strcmp(op, "Constant") == 0;
}

/* A node that was fused has a row without a kernel, after that of the node that took it in. */
static bool add_node(struct reader *reader, const char *name)
{
    struct profile *profile = reader->profile;
    const char *kernel = plain_name(cell(reader, COLUMN_KERNEL));
    if (strcmp(kernel, "undef") == 0 && reader->last_step != NO_NUMBER &&
        !profile->steps[reader->last_step].is_inserted) {
        name = profile_keep(profile, name);
        string_list_add(&profile->steps[reader->last_step].sources, name);
        name_table_add(&reader->steps, name, reader->last_step);
        return true;
    }
    struct profile_step *step = profile_add_step(profile, name, plain_name(cell(reader, COLUMN_OP)), kernel);
    if (!step)
        return false;
    if (strcmp(step->op, "Reorder") == 0)
        mark_as_inserted(profile, step);
    else
        string_list_add(&step->sources, step->name);
    name_table_add(&reader->steps, step->name, profile->step_count - 1);
    return true;
}

static bool take_node(struct reader *reader)
{
    double microseconds;
    if (!read_time(reader, &microseconds))
        return false;
    reader->is_in_block = true;
    reader->block_rows++;
    reader->block_microseconds += microseconds;
    const char *name = plain_name(cell(reader, COLUMN_NAME));
    if (is_boundary(cell(reader, COLUMN_OP)) && microseconds == 0)
        return true;
    if (name_table_find(&reader->steps, name) == NO_NUMBER && !add_node(reader, name))
        return false;
    reader->last_step = name_table_find(&reader->steps, name);
    struct profile_step *step = &reader->profile->steps[reader->last_step];
    step->microseconds += microseconds;
    step->executed |= strcasestr(cell(reader, COLUMN_STATUS), "EXECUTED") != NULL;
    return true;
}

static bool take_total(struct reader *reader)
{
    double total;
    if (!read_time(reader, &total))
        return false;
    /* Each time was rounded to a microsecond. */
    if (fabs(total - reader->block_microseconds) > (double)reader->block_rows + 1 + 0.01 * total)
        return complain("%s: the total in line %zu is %g ms, but the rows above it add up to %g ms; rows are missing, "
                        "or a spreadsheet has changed the numbers",
                        reader->profile->path, reader->line, 1e-3 * total, 1e-3 * reader->block_microseconds);
    reader->timed_blocks += reader->block_microseconds > 0;
    reader->is_in_block = false;
    reader->block_rows = 0;
    reader->block_microseconds = 0;
    return true;
}

static bool complain_of_cut(const struct reader *reader)
{
    return complain("%s is cut short: the counters stop in line %zu, without a whole Total row", reader->profile->path,
                    reader->line);
}

static bool take_row(struct reader *reader)
{
    if (take_header(reader)) {
        const bool lacks_total = reader->block_rows > 0;
        reader->is_in_block = true;
        return !lacks_total || complain_of_cut(reader);
    }
    for (size_t i = 0; !reader->header_width && i < reader->field_count; i++)
        if (is_status(reader->fields[i]))
            return complain("%s: no header above line %zu has the columns " COLUMNS, reader->profile->path,
                            reader->line);
    if (!reader->header_width || !reader->field_count)
        return true;
    mend_name(reader);
    const bool is_node = is_status(cell(reader, COLUMN_STATUS));
    const bool is_total = strcasecmp(cell(reader, COLUMN_NAME), "Total") == 0;
    if (!is_node && !reader->is_in_block)
        return true; /* a remark under the table */
    if (!*reader->at && reader->field_count < reader->header_width && !(is_total && *cell(reader, COLUMN_TIME)))
        return complain_of_cut(reader);
    if (is_node || is_total)
        return is_node ? take_node(reader) : take_total(reader);
    return complain("%s: line %zu has \"%s\" under execStatus, and not EXECUTED, NOT_RUN or OPTIMIZED_OUT",
                    reader->profile->path, reader->line, cell(reader, COLUMN_STATUS));
}

/* The one nearest to the first heading, in its line. */
static char find_delimiter(const char *text, const char *heading)
{
    const char *after = heading + strcspn(heading, ";,\t|\r\n");
    if (*after && !strchr("\r\n", *after))
        return *after;
    while (heading > text && !strchr(";,\t|", *heading))
        heading--;
    return heading > text ? *heading : ';';
}

bool read_counters(char *text, struct profile *profile)
{
    const char *heading = strcasestr(text, headings[COLUMN_NAME]);
    if (!heading && strstr(text, "Command line parameters"))
        return complain("%s is benchmark_app's summary, which has no nodes: give the counters report beside it",
                        profile->path);
    if (!heading)
        return complain_of_foreign_file(profile, "it is not JSON or XML, and has no column \"layerName\"");
    profile->format = "OpenVINO counters";
    profile->dialect = DIALECT_OPENVINO;
    profile->has_times = true;
    struct reader reader = {profile, text, find_delimiter(text, heading), .last_step = NO_NUMBER};
    bool ok = true;
    while (ok && *reader.at) {
        read_row(&reader);
        ok = take_row(&reader);
    }
    name_table_free(&reader.steps);
    if (ok && !reader.header_width)
        return complain("%s lacks one of the columns " COLUMNS, profile->path);
    /* A request that never ran has a block of zeros. */
    for (size_t i = 0; reader.timed_blocks && i < profile->step_count; i++)
        profile->steps[i].microseconds /= (double)reader.timed_blocks;
    return ok && (!reader.is_in_block || complain_of_cut(&reader));
}
