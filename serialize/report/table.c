#include "serialize/report/table.h"

#include <string.h>

/* A wider cell pushes the rest of its own row along, and no other. */
enum { MAX_COLUMNS = 12, MAX_WIDTH = 56, GAP = 2 };

static int count_characters(const char *cell, size_t bytes)
{
    int count = 0;
    for (size_t i = 0; i < bytes && count <= MAX_WIDTH; i++)
        count += (cell[i] & 0xc0) != 0x80;
    return count;
}

static void measure_columns(const char *cell, const char *alignments, int *widths)
{
    for (size_t column = 0; *cell;) {
        const size_t bytes = strcspn(cell, "\t\n");
        const bool is_last = cell[bytes] == '\n';
        const int width = count_characters(cell, bytes);
        if (width > widths[column] && width <= MAX_WIDTH && !(is_last && alignments[column] == 'l'))
            widths[column] = width;
        column = is_last ? 0 : column + 1;
        cell += bytes + 1;
    }
}

static void append_rows(struct text *text, const char *cell, const char *alignments, const int *widths)
{
    int owed_spaces = 0;
    for (size_t column = 0; *cell;) {
        const size_t bytes = strcspn(cell, "\t\n");
        const int width = count_characters(cell, bytes);
        const int padding = width < widths[column] ? widths[column] - width : 0;
        owed_spaces += alignments[column] == 'r' ? padding : 0;
        if (bytes) {
            text_format(text, "%*s", owed_spaces, "");
            text_append_bytes(text, cell, bytes);
            owed_spaces = 0;
        }
        owed_spaces += GAP + (alignments[column++] == 'l' ? padding : 0);
        if (cell[bytes] == '\n') {
            text_append(text, "\n");
            column = 0;
            owed_spaces = 0;
        }
        cell += bytes + 1;
    }
}

void append_table(struct text *text, struct text *rows, const char *alignments)
{
    text->failed |= rows->failed;
    if (!rows->failed && rows->length) {
        int widths[MAX_COLUMNS] = {0};
        measure_columns(rows->chars, alignments, widths);
        append_rows(text, rows->chars, alignments, widths);
    }
    text_free(rows);
}
