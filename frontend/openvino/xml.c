/* libxml2's SAX interface, without the handlers that would resolve entities or load a DTD. */
#include "frontend/openvino/xml.h"

#include <libxml/SAX2.h>
#include <libxml/globals.h>
#include <libxml/parser.h>
#include <pthread.h>
#include <string.h>

#if LIBXML_VERSION >= 21200
typedef const xmlError *reported_error;
#else
typedef xmlError *reported_error;
#endif

/* How SAX lists each attribute. */
enum { ATTRIBUTE_NAME = 0, ATTRIBUTE_VALUE = 3, ATTRIBUTE_END = 4, ATTRIBUTE_FIELDS = 5 };
enum { SNIFFED_BYTES = 256 };

struct reader {
    const struct byte_source *source;
    uint64_t position;
    long skipped_lines;
    struct arena *arena;
    xmlParserCtxt *parser;
    struct xml_element document, *open;
    restride_status status;
};

static long current_line(const struct reader *reader)
{
    return reader->skipped_lines + (reader->parser ? xmlSAX2GetLineNumber(reader->parser) : 1);
}

static int read_bytes(void *context, char *buffer, int capacity)
{
    struct reader *reader = context;
    const uint64_t left = source_size(reader->source) - reader->position;
    const size_t count = left < (uint64_t)capacity ? (size_t)left : (size_t)capacity;
    if (reader->status == RESTRIDE_OK)
        reader->status = source_read(reader->source, reader->position, count, buffer);
    reader->position += count;
    return reader->status == RESTRIDE_OK ? (int)count : -1;
}

/* A parser that substitutes no entities hands over each "&" as "&#38;". */
static const char *copy_value(struct arena *arena, const xmlChar *start, const xmlChar *end)
{
    static const char ampersand[] = "&#38;";
    const size_t escape_length = sizeof ampersand - 1;
    char *value = arena_array(arena, (size_t)(end - start) + 1, 1);
    for (char *to = value; value && start < end; to++) {
        *to = (char)*start;
        const bool is_escape = (size_t)(end - start) >= escape_length && memcmp(start, ampersand, escape_length) == 0;
        start += is_escape ? escape_length : 1;
    }
    return value;
}

static restride_status add_element(struct reader *reader, const char *name, const xmlChar **fields, size_t count)
{
    struct xml_element *element;
    TRY_NEW(element, reader->arena, 1);
    *element = (struct xml_element){.line = current_line(reader), .attribute_count = count, .parent = reader->open};
    TRY_ALLOC(element->name = arena_string(reader->arena, name));
    TRY_NEW(element->attributes, reader->arena, count);
    for (size_t i = 0; i < count; i++, fields += ATTRIBUTE_FIELDS) {
        struct xml_attribute *attribute = &element->attributes[i];
        TRY_ALLOC(attribute->name = arena_string(reader->arena, (const char *)fields[ATTRIBUTE_NAME]));
        TRY_ALLOC(attribute->value = copy_value(reader->arena, fields[ATTRIBUTE_VALUE], fields[ATTRIBUTE_END]));
    }
    struct xml_element *parent = reader->open;
    *(parent->last_child ? &parent->last_child->next : &parent->first_child) = element;
    parent->last_child = element;
    reader->open = element;
    return RESTRIDE_OK;
}

static void on_start(void *context, const xmlChar *name, const xmlChar *prefix, const xmlChar *uri, int namespace_count,
                     const xmlChar **namespaces, int attribute_count, int defaulted_count, const xmlChar **attributes)
{
    (void)prefix, (void)uri, (void)namespace_count, (void)namespaces;
    struct reader *reader = context;
    if (reader->status == RESTRIDE_OK)
        reader->status =
            add_element(reader, (const char *)name, attributes, (size_t)(attribute_count - defaulted_count));
}

static void on_end(void *context, const xmlChar *name, const xmlChar *prefix, const xmlChar *uri)
{
    (void)name, (void)prefix, (void)uri;
    struct reader *reader = context;
    if (reader->status == RESTRIDE_OK)
        reader->open = reader->open->parent;
}

static void on_text(void *context, const xmlChar *chars, int count)
{
    struct xml_element *element = ((struct reader *)context)->open;
    size_t length = strlen(element->text);
    for (int i = 0; i < count && length + 1 < sizeof element->text; i++)
        if (chars[i] > ' ')
            element->text[length++] = (char)chars[i];
}

static void on_entity(void *context, const xmlChar *name, int type, const xmlChar *public_id, const xmlChar *system_id,
                      xmlChar *content) // NOLINT(readability-non-const-parameter): the signature is libxml2's.
{
    (void)type, (void)public_id, (void)system_id, (void)content;
    struct reader *reader = context;
    if (reader->status == RESTRIDE_OK)
        reader->status = INVALID_MODEL("line %ld: it declares the entity \"%s\", but entities are never expanded",
                                       current_line(reader), (const char *)name);
    xmlStopParser(reader->parser);
}

static void on_error(void *context, reported_error error)
{
    struct reader *reader = context;
    /* OpenVINO knows no namespaces, and its metadata may have a colon in any name. */
    const bool is_harmless = (error->level == XML_ERR_WARNING && error->code != XML_WAR_UNDECLARED_ENTITY) ||
                             error->domain == XML_FROM_NAMESPACE;
    if (is_harmless || reader->status != RESTRIDE_OK)
        return;
    const char *message = error->message ? error->message : "";
    reader->status = error->code == XML_ERR_NO_MEMORY
                         ? OUT_OF_MEMORY()
                         : INVALID_MODEL("line %ld: it is not well-formed XML: %.*s", current_line(reader),
                                         (int)strcspn(message, "\n"), message);
}

static void keep_silent(void *context, const char *format, ...)
{
    (void)context, (void)format;
}

/* XML forbids blank lines before its declaration, but OpenVINO reads such files. */
static restride_status skip_leading_blanks(struct reader *reader)
{
    char start[SNIFFED_BYTES + 1] = {0};
    const uint64_t size = source_size(reader->source);
    TRY(source_read(reader->source, 0, size < SNIFFED_BYTES ? (size_t)size : SNIFFED_BYTES, start));
    const size_t mark = strncmp(start, "\xef\xbb\xbf", 3) == 0 ? 3 : 0;
    const size_t end = mark + strspn(start + mark, " \t\r\n");
    if (end == mark || start[end] != '<')
        return RESTRIDE_OK;
    reader->position = end;
    for (size_t i = mark; i < end; i++)
        reader->skipped_lines += start[i] == '\n';
    return RESTRIDE_OK;
}

static restride_status parse(struct reader *reader)
{
    xmlSAXHandler handler = {.initialized = XML_SAX2_MAGIC,
                             .startElementNs = on_start,
                             .endElementNs = on_end,
                             .characters = on_text,
                             .entityDecl = on_entity,
                             .serror = on_error};
    TRY(skip_leading_blanks(reader));
    TRY_ALLOC(reader->parser =
                  xmlCreateIOParserCtxt(&handler, reader, read_bytes, NULL, reader, XML_CHAR_ENCODING_NONE));
    xmlCtxtUseOptions(reader->parser, XML_PARSE_NONET);
    const bool is_complete = xmlParseDocument(reader->parser) == 0 && reader->document.first_child;
    const long line = current_line(reader);
    /* The parser makes a document of its own for the declarations of a DTD. */
    xmlFreeDoc(reader->parser->myDoc);
    xmlFreeParserCtxt(reader->parser);
    TRY(reader->status);
    return is_complete ? RESTRIDE_OK : INVALID_MODEL("line %ld: it is not well-formed XML", line);
}

restride_status xml_read(const struct byte_source *source, struct arena *arena, const struct xml_element **root)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, xmlInitParser);
    struct reader reader = {.source = source, .arena = arena, .open = &reader.document};

    /* Errors of encoding pass the parser by and go to the thread's handlers, which print. They are the host's. */
    const xmlStructuredErrorFunc host_structured = xmlStructuredError;
    const xmlGenericErrorFunc host_generic = xmlGenericError;
    void *host_structured_context = xmlStructuredErrorContext;
    void *host_generic_context = xmlGenericErrorContext;
    xmlSetStructuredErrorFunc(&reader, on_error);
    xmlSetGenericErrorFunc(NULL, keep_silent);
    const restride_status status = parse(&reader);
    xmlSetStructuredErrorFunc(host_structured_context, host_structured);
    xmlSetGenericErrorFunc(host_generic_context, host_generic);

    TRY(status);
    reader.document.first_child->parent = NULL;
    *root = reader.document.first_child;
    return RESTRIDE_OK;
}

const char *xml_attribute(const struct xml_element *element, const char *name)
{
    for (size_t i = 0; element && i < element->attribute_count; i++)
        if (strcmp(element->attributes[i].name, name) == 0)
            return element->attributes[i].value;
    return NULL;
}

static const struct xml_element *first_named(const struct xml_element *element, const char *name)
{
    while (element && strcmp(element->name, name) != 0)
        element = element->next;
    return element;
}

const struct xml_element *xml_child(const struct xml_element *element, const char *name)
{
    return element ? first_named(element->first_child, name) : NULL;
}

const struct xml_element *xml_next_alike(const struct xml_element *element)
{
    return element ? first_named(element->next, element->name) : NULL;
}

size_t xml_count_children(const struct xml_element *element, const char *name)
{
    size_t count = 0;
    FOR_EACH_CHILD (child, element, name)
        count++;
    return count;
}
