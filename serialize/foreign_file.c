#include "serialize/foreign_file.h"

#include <limits.h>
#include <stdio.h>
#include <string.h>

enum { SAMPLE_BYTES = 256 };

#define FROM_PYTORCH "; export the model to ONNX first, with torch.onnx.export"
#define FROM_KERAS "; export the model to ONNX first, with model.export(\"model.onnx\", format=\"onnx\")"
#define FROM_HUGGING_FACE "; export the model to ONNX first, with optimum-cli export onnx --model FOLDER OUT"
#define FROM_TENSORFLOW(source)                                                                                        \
    "; export it to ONNX first, with python -m tf2onnx.convert " source " --output model.onnx"
#define FROM_SAVED_MODEL FROM_TENSORFLOW("--saved-model FOLDER")
#define FROM_GRAPH_DEF FROM_TENSORFLOW("--graphdef FILE --inputs IN:0 --outputs OUT:0")
#define UNPACK "; unpack it first"

/* The first row that fits decides. */
static const struct {
    size_t offset;
    const char *mark;
    const char *word; /* must also be somewhere in the sample */
    struct foreign_file file;
} marks[] = {
    {0, "PK\3\4", "data.pkl", {"a PyTorch checkpoint", FROM_PYTORCH}},
    {0, "PK\3\4", "/data/", {"a TorchScript or torch.export archive", FROM_PYTORCH}},
    {0, "PK\3\4", "keras_version", {"a Keras model", FROM_KERAS}},
    {0, "PK\3\4", ".npy", {"a NumPy .npz archive", ""}},
    {0, "PK\3\4", "", {"a zip archive", UNPACK ", or if PyTorch wrote it, export the model with torch.onnx.export"}},
    {0, "\x80\2", "", {"a Python pickle, such as an old PyTorch checkpoint", FROM_PYTORCH}},
    {0, "\x80\3", "", {"a Python pickle", "; export the model to ONNX first, with skl2onnx or torch.onnx.export"}},
    {0, "\x80\4", "", {"a Python pickle", "; export the model to ONNX first, with skl2onnx or torch.onnx.export"}},
    {0, "\x80\5", "", {"a Python pickle", "; export the model to ONNX first, with skl2onnx or torch.onnx.export"}},
    {0, "\x89HDF", "", {"an HDF5 file, such as a Keras model", FROM_KERAS}},
    {8, "{\"", "", {"a safetensors file, which holds weights but no graph", FROM_HUGGING_FACE}},
    {0, "GGUF", "", {"a GGUF file", "; export the original model to ONNX, with optimum-cli export onnx"}},
    {4, "TFL3", "", {"a TensorFlow Lite model", FROM_TENSORFLOW("--tflite FILE")}},
    {0, "\n", "\x12\x0bPlaceholder", {"a frozen TensorFlow graph", FROM_GRAPH_DEF}},
    {0, "\n", "\x12\5Const", {"a frozen TensorFlow graph", FROM_GRAPH_DEF}},
    {4, "ORTM", "", {"a model in ONNX Runtime's own format", "; use the .onnx file that it was made from"}},
    {0, "\x1f\x8b", "", {"a gzip archive", UNPACK}},
    {0, "BZh", "", {"a bzip2 archive", UNPACK}},
    {0, "\3757zXZ", "", {"an xz archive", UNPACK}},
    {0, "\x28\xb5\x2f\xfd", "", {"a Zstandard archive", UNPACK}},
    {0, "\x93NUMPY", "", {"a NumPy array", ""}},
    {0, "PAR1", "", {"a Parquet file", ""}},
    {0, "MATLAB", "", {"a MATLAB file", ""}},
    {0, "%PDF", "", {"a PDF document", ""}},
    {0, "\x89PNG", "", {"a PNG image", ""}},
    {0, "\xff\xd8\xff", "", {"a JPEG image", ""}},
    {0, "GIF8", "", {"a GIF image", ""}},
    {0, "II*", "", {"a TIFF image", ""}},
    {8, "WEBP", "", {"a WebP image", ""}},
    {4, "ftypavif", "", {"an AVIF image", ""}},
    {4, "ftyphei", "", {"a HEIC image", ""}},
    {4, "jP  ", "", {"a JPEG 2000 image", ""}},
    {0, "P5\n", "", {"a PGM image", ""}},
    {0, "P6\n", "", {"a PPM image", ""}},
    {4, "ftyp", "", {"an MP4 video", ""}},
    {8, "WAVE", "", {"a WAV sound file", ""}},
    {0, "fLaC", "", {"a FLAC sound file", ""}},
    {0, "ID3", "", {"an MP3 sound file", ""}},
};

static bool has_word(const char *sample, size_t count, const char *word)
{
    const size_t length = strlen(word);
    for (size_t at = 0; at + length <= count; at++)
        if (memcmp(sample + at, word, length) == 0)
            return true;
    return false;
}

static bool is_text(const char *sample, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if ((unsigned char)sample[i] < ' ' && sample[i] != '\n' && sample[i] != '\r' && sample[i] != '\t')
            return false;
    return true;
}

static struct foreign_file identify_text(const char *sample)
{
    const char first = sample[strspn(sample, " \t\r\n")];
    if (first == '<' && (strcasestr(sample, "<html") || strcasestr(sample, "<!doctype html")))
        return (struct foreign_file){"an HTML page",
                                     "; the download probably fetched a web page in place of the model"};
    if (first == '<')
        return (struct foreign_file){"an XML file", ""};
    if (first == '{' || first == '[')
        return (struct foreign_file){"a JSON file", ""};
    return (struct foreign_file){"a text file", "; a graph in the text form needs the ending .rir"};
}

struct foreign_file identify_foreign_file(const struct byte_source *source)
{
    char sample[SAMPLE_BYTES + 1] = {0};
    const size_t count = source_size(source) < SAMPLE_BYTES ? (size_t)source_size(source) : SAMPLE_BYTES;
    if (source_read(source, 0, count, sample) != RESTRIDE_OK)
        return (struct foreign_file){0};
    for (size_t i = 0; i < COUNT_OF(marks); i++)
        if (strncmp(sample + marks[i].offset, marks[i].mark, strlen(marks[i].mark)) == 0 &&
            has_word(sample, count, marks[i].word))
            return marks[i].file;
    if (is_text(sample, count))
        return identify_text(sample);
    if (strncmp(sample, "BM", 2) == 0)
        return (struct foreign_file){"a BMP image", ""};
    if (memcmp(sample, "MM\0*", 4) == 0)
        return (struct foreign_file){"a TIFF image", ""};
    /* Its first bytes are those of many other messages. */
    if (strcmp(path_name(source_name(source)), "saved_model.pb") == 0)
        return (struct foreign_file){"the graph of a TensorFlow SavedModel", FROM_SAVED_MODEL};
    return (struct foreign_file){0};
}

struct foreign_file identify_foreign_folder(const char *path)
{
    static const struct {
        const char *name;
        struct foreign_file folder;
    } signs[] = {
        {"model.onnx", {"a folder with an ONNX model", "; name the file model.onnx in it"}},
        {"openvino_model.xml", {"a folder with OpenVINO IR", "; name the file openvino_model.xml in it"}},
        {"saved_model.pb", {"a TensorFlow SavedModel", FROM_SAVED_MODEL}},
        {"saved_model.pbtxt", {"a TensorFlow SavedModel", FROM_SAVED_MODEL}},
        {"model.safetensors", {"a Hugging Face checkpoint", FROM_HUGGING_FACE}},
        {"model.safetensors.index.json", {"a Hugging Face checkpoint", FROM_HUGGING_FACE}},
        {"pytorch_model.bin", {"a Hugging Face checkpoint", FROM_HUGGING_FACE}},
    };
    char inner[PATH_MAX];
    for (size_t i = 0; *path && i < COUNT_OF(signs); i++)
        if (snprintf(inner, sizeof inner, "%s/%s", path, signs[i].name) < (int)sizeof inner && path_is_taken(inner))
            return signs[i].folder;
    return (struct foreign_file){0};
}
