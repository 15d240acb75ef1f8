/* An XML file as a tree of elements, in UTF-8 whatever the file's encoding. Entities are never expanded or fetched. */
#ifndef FRONTEND_OPENVINO_XML_H
#define FRONTEND_OPENVINO_XML_H

#include "base/arena.h"
#include "base/platform/file.h"

struct xml_attribute {
    const char *name, *value;
};

struct xml_element {
    const char *name;
    long line;
    char text[24]; /* how the text inside it starts, without blanks: enough for a number */
    struct xml_attribute *attributes;
    size_t attribute_count;
    struct xml_element *parent, *first_child, *last_child, *next;
};

/* A failure gives the line. */
restride_status xml_read(const struct byte_source *source, struct arena *arena, const struct xml_element **root);

/* These take NULL for an element, and give NULL for what is absent. */
const char *xml_attribute(const struct xml_element *element, const char *name);
const struct xml_element *xml_child(const struct xml_element *element, const char *name);
const struct xml_element *xml_next_alike(const struct xml_element *element);

size_t xml_count_children(const struct xml_element *element, const char *name);

#define FOR_EACH_CHILD(child_, parent_, name_)                                                                         \
    for (const struct xml_element *child_ = xml_child(parent_, name_); child_; child_ = xml_next_alike(child_))

#endif
