/* The tokens of the IR's text form. Each function first skips blanks and a comment, but never the end of a line. */
#ifndef FRONTEND_TEXT_SCANNER_H
#define FRONTEND_TEXT_SCANNER_H

#include "base/arena.h"
#include "ir/op.h"

struct scanner {
    const char *cursor;
    struct arena arena; /* holds what the functions give back */
};

char scan_peek(struct scanner *scanner);

/* These move past the token if it comes next. */
bool scan_accept(struct scanner *scanner, const char *punctuation);
bool scan_accept_word(struct scanner *scanner, const char *word);

restride_status scan_expect(struct scanner *scanner, const char *punctuation);

/* A failure that shows what stands at the cursor. */
#define SCAN_EXPECTED(scanner, what) (scan_describe_surprise(scanner, what), RESTRIDE_INVALID_MODEL)
void scan_describe_surprise(struct scanner *scanner, const char *expected);

/* Bare or quoted. */
restride_status scan_name(struct scanner *scanner, const char **name);

/* Whether the number, or any in the list, that comes next is written as a float. */
bool scan_sees_float(struct scanner *scanner);

/* One element of the type, into `element`. */
restride_status scan_element(struct scanner *scanner, restride_type type, void *element);

/* A list in brackets, as a dense array. */
restride_status scan_elements(struct scanner *scanner, restride_type type, void **elements, size_t *count);
restride_status scan_dims(struct scanner *scanner, struct dim_table *table, int64_t **dims, size_t *count);

restride_status scan_type(struct scanner *scanner, restride_type *type);

/* As in float32[batch,3]. */
restride_status scan_tensor_type(struct scanner *scanner, struct dim_table *table, restride_type *type,
                                 restride_shape *shape);

/* The same, or a container of such tensors: sequence<float32[3]>. */
restride_status scan_value_type(struct scanner *scanner, struct dim_table *table, struct tensor *tensor);

#endif
