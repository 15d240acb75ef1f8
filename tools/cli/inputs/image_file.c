#include "image_file.h"

#include <errno.h>
#include <libexif/exif-data.h>
#include <limits.h>
#include <stb_image.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_PIXELS = 1 << 27, UPRIGHT = 1 };

static const struct {
    const char *name;
    int most_pixels_in_a_byte; /* that the format's compression can reach */
} formats[] = {[FILE_PNG] = {"PNG", 8 * 1032}, [FILE_JPEG] = {"JPEG", 8 * 64}, [FILE_BMP] = {"BMP", 8}};

/* stb_image takes what a file lacks for zeros, so it reads through these, which notice that. */
struct stream {
    const unsigned char *bytes;
    size_t size, position;
    bool is_cut_short;
};

static int read_bytes(void *context, char *to, int wanted)
{
    struct stream *stream = context;
    const size_t left = stream->size - stream->position, count = left < (size_t)wanted ? left : (size_t)wanted;
    memcpy(to, stream->bytes + stream->position, count);
    stream->position += count;
    stream->is_cut_short |= wanted && !count;
    return (int)count;
}

static void skip_bytes(void *context, int count)
{
    struct stream *stream = context;
    const size_t left = stream->size - stream->position;
    stream->position += left < (size_t)count ? left : (size_t)count;
}

static int is_at_end(void *context)
{
    const struct stream *stream = context;
    return stream->position == stream->size;
}

/* From 1 to 8, as EXIF counts them. */
static int read_orientation(const struct stream *jpeg)
{
    ExifData *data = exif_data_new_from_data(jpeg->bytes, (unsigned)jpeg->size);
    if (!data)
        return UPRIGHT;
    const ExifEntry *entry = exif_content_get_entry(data->ifd[EXIF_IFD_0], EXIF_TAG_ORIENTATION);
    const bool is_sound = entry && entry->format == EXIF_FORMAT_SHORT && entry->size >= sizeof(ExifShort);
    const int orientation = is_sound ? exif_get_short(entry->data, exif_data_get_byte_order(data)) : UPRIGHT;
    exif_data_unref(data);
    return orientation >= 1 && orientation <= 8 ? orientation : UPRIGHT;
}

/* An orientation is a change of strides. */
static bool copy_upright(const uint16_t *decoded, int width, int height, int channels, int orientation,
                         restride_tensor *pixels)
{
    const bool mirrors_columns = orientation == 2 || orientation == 3 || orientation == 7 || orientation == 8;
    const bool mirrors_rows = orientation == 3 || orientation == 4 || orientation == 6 || orientation == 7;
    const bool transposes = orientation >= 5;
    const ptrdiff_t row = (ptrdiff_t)width * channels;
    const ptrdiff_t across = mirrors_columns ? -channels : channels, down = mirrors_rows ? -row : row;
    const uint16_t *corner = decoded + (mirrors_columns ? row - channels : 0) + (mirrors_rows ? (height - 1) * row : 0);
    *pixels = (restride_tensor){RESTRIDE_FLOAT32,
                                {4, {1, channels, transposes ? width : height, transposes ? height : width}}};
    if (restride_tensor_allocate(pixels) != RESTRIDE_OK)
        return false;
    float *to = pixels->data;
    for (int channel = 0; channel < channels; channel++)
        for (int64_t y = 0; y < pixels->shape.dims[2]; y++)
            for (int64_t x = 0; x < pixels->shape.dims[3]; x++)
                *to++ = (float)corner[channel + (transposes ? x * down + y * across : y * down + x * across)] / 257;
    return true;
}

static bool decode(const struct source *source, struct stream *stream, int channels, struct image *image)
{
    const char *path = source->path, *format = formats[source->kind].name;
    int width = 0, height = 0, stored_channels = 0;
    /* If the header is bad, decoding tells why. */
    (void)stbi_info_from_memory(stream->bytes, (int)stream->size, &width, &height, &stored_channels);
    /* A BMP that is stored from the top down has a negative height. */
    height = height == INT_MIN ? INT_MAX : abs(height);
    const int64_t pixel_count = llabs((int64_t)width * height);
    if (pixel_count > (int64_t)stream->size * formats[source->kind].most_pixels_in_a_byte)
        return complain("%s: this %s image is damaged or cut short: %zu bytes cannot hold %dx%d pixels", path, format,
                        stream->size, width, height);
    if (pixel_count > MOST_PIXELS)
        return complain("%s: this %s image has %dx%d pixels, and the limit is %d", path, format, width, height,
                        MOST_PIXELS);
    static const stbi_io_callbacks callbacks = {read_bytes, skip_bytes, is_at_end};
    uint16_t *decoded = stbi_load_16_from_callbacks(&callbacks, stream, &width, &height, &stored_channels, channels);
    const char *cause = stream->is_cut_short ? "it ends too early"
                        : !decoded           ? stbi_failure_reason()
                                             : "it has no pixels";
    bool ok = (decoded && !stream->is_cut_short && width && height) ||
              complain("%s: this %s image is damaged, cut short or of a rare kind (%s)", path, format,
                       cause && *cause ? cause : "no cause is known");
    const int orientation = ok && source->kind == FILE_JPEG ? read_orientation(stream) : UPRIGHT;
    *image = (struct image){.has_16_bits = stbi_is_16_bit_from_memory(stream->bytes, (int)stream->size),
                            .has_lost_alpha = stored_channels % 2 == 0 && channels % 2 != 0,
                            .was_turned = orientation != UPRIGHT};
    ok = ok && (copy_upright(decoded, width, height, channels, orientation, &image->pixels) ||
                complain("%s: %s", path, restride_last_error()));
    stbi_image_free(decoded);
    return ok;
}

bool read_image(const struct source *source, int channels, struct image *image)
{
    *image = (struct image){0};
    if (regular_file_size(source->path) > INT_MAX)
        return complain("%s: an image may have at most 2 GiB", source->path);
    size_t size;
    char *bytes = read_whole_file(source->path, &size);
    if (!bytes)
        return complain("%s: cannot open: %s", source->path, strerror(errno));
    const bool ok = decode(source, &(struct stream){(const unsigned char *)bytes, size}, channels, image);
    free(bytes);
    return ok;
}
