#include "frontend/foreign_file.h"

#include <string.h>

enum { SAMPLE_BYTES = 256 };

static const struct {
    size_t offset;
    const char *mark, *kind;
} marks[] = {
    {0, "PK\3\4", "a zip archive, such as a PyTorch checkpoint; unpack it or export it to ONNX"},
    {0, "\x80\2", "a Python pickle, such as an old PyTorch checkpoint; export it to ONNX"},
    {0, "\x80\3", "a Python pickle"},
    {0, "\x80\4", "a Python pickle"},
    {0, "\x80\5", "a Python pickle"},
    {0, "\x1f\x8b", "a gzip archive; unpack it first"},
    {0, "\x89HDF", "an HDF5 file, such as a Keras model; export it to ONNX"},
    {0, "\x93NUMPY", "a NumPy array"},
    {0, "GGUF", "a GGUF file"},
    {0, "\x89PNG", "a PNG image"},
    {0, "\xff\xd8\xff", "a JPEG image"},
    {4, "TFL3", "a TensorFlow Lite model; convert it to ONNX"},
    {4, "ORTM", "a model in ONNX Runtime's own format; use the .onnx file that it was made from"},
    {8, "{\"", "a safetensors file, which holds weights but no graph; export the model to ONNX"},
};

static bool is_text(const char *sample, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if ((unsigned char)sample[i] < ' ' && sample[i] != '\n' && sample[i] != '\r' && sample[i] != '\t')
            return false;
    return true;
}

static const char *kind_of_text(const char *sample)
{
    const char first = sample[strspn(sample, " \t\r\n")];
    if (first == '<' && (strcasestr(sample, "<html") || strcasestr(sample, "<!doctype html")))
        return "an HTML page; the download probably fetched a web page in place of the model";
    if (first == '<')
        return "an XML file";
    return first == '{' || first == '[' ? "a JSON file" : "a text file; a graph in the text form needs the ending .rir";
}

const char *foreign_file_kind(const struct byte_source *source)
{
    char sample[SAMPLE_BYTES + 1] = {0};
    const size_t count = source_size(source) < SAMPLE_BYTES ? (size_t)source_size(source) : SAMPLE_BYTES;
    if (source_read(source, 0, count, sample) != RESTRIDE_OK)
        return NULL;
    for (size_t i = 0; i < COUNT_OF(marks); i++)
        if (strncmp(sample + marks[i].offset, marks[i].mark, strlen(marks[i].mark)) == 0)
            return marks[i].kind;
    return is_text(sample, count) ? kind_of_text(sample) : NULL;
}
