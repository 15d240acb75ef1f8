/* How OpenVINO's IR spells element types and tensor names. */
#ifndef SERIALIZE_OPENVINO_NAMES_H
#define SERIALIZE_OPENVINO_NAMES_H

#include "base/arena.h"
#include "base/text.h"

bool openvino_has_type(restride_type type);

/* As in element_type and destination_type ("f32"), and as in a port's precision ("FP32"). */
const char *openvino_type_name(restride_type type);
const char *openvino_precision_name(restride_type type);

/* Takes either spelling, in any case. Fails, naming the type, unless the IR has it. */
restride_status openvino_element_type(const char *name, restride_type *type);

/* Equality without regard to the case of ASCII letters, in every locale. */
bool openvino_same_word(const char *a, const char *b);

/* Appends one item of a `names` list, with its commas escaped. XML's own escapes come on top of that. The format has
 * no escape for a backslash, so a name that ends in one must be the last of its list. */
void openvino_append_tensor_name(struct text *text, const char *name);

struct openvino_names {
    const char **items;
    size_t count, capacity;
};

/* Appends the items of a `names` list, unescaped, leaving out empty ones. */
restride_status openvino_split_tensor_names(struct arena *arena, const char *list, struct openvino_names *names);

/* The groups of a net's rt_info that hold a model's metadata. An entry's key starts with its group's prefix. */
struct openvino_entry_group {
    const char *element, *prefix;
};

enum { OPENVINO_ENTRY_GROUPS = 2 };
extern const struct openvino_entry_group openvino_entry_groups[OPENVINO_ENTRY_GROUPS];

/* The group for the description, the domain and the version, of which OpenVINO knows nothing. */
#define OPENVINO_SOURCE_GROUP "source_model"

/* The path of the weights that belong to an .xml file. NULL if memory runs out. */
char *openvino_weights_path(struct arena *arena, const char *xml_path);

/* What Interpolate's mode "bicubic_pillow" uses, whatever its cube_coeff says. */
#define PILLOW_CUBIC_COEFFICIENT (-0.5F)

#endif
