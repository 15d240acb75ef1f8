/* The numbers, lists and shapes in the text of attributes. They read the same in every locale. */
#ifndef FRONTEND_OPENVINO_LITERALS_H
#define FRONTEND_OPENVINO_LITERALS_H

#include "frontend/openvino/xml.h"
#include "ir/op.h"

/* A list with an item or two for each axis. */
struct short_list {
    size_t count;
    int64_t items[MAX_SYMBOLIC_ELEMENTS];
};

/* These fail if the attribute is absent. */
restride_status read_text_attribute(const struct xml_element *element, const char *name, const char **text);
restride_status read_int_attribute(const struct xml_element *element, const char *name, int64_t *integer);
restride_status read_real_attribute(const struct xml_element *element, const char *name, double *real);
restride_status read_list_attribute(const struct xml_element *element, const char *name, struct short_list *list);

/* The attribute "shape". A dim that is unknown or a range comes out as DIM_UNKNOWN, and an unknown rank as -1. */
restride_status read_shape_attribute(const struct xml_element *element, restride_shape *shape);
restride_status read_named_shape_attribute(const struct xml_element *element, const char *name, restride_shape *shape);

/* The ends of the ranges in an attribute "shape" that the above has accepted. Other dims get zeros. */
void read_shape_ranges(const struct xml_element *element, int64_t *least, int64_t *most);

/* The first of these that the text can be: an integer, a real, a list of either, or else the text itself. */
restride_status read_untyped_attribute(const struct xml_attribute *attribute, struct arena *arena, restride_attr *attr);

#endif
