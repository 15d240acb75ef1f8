/* Decoding PNG, JPEG and BMP files, with stb_image and libexif. */
#ifndef TOOLS_CLI_INPUTS_IMAGE_FILE_H
#define TOOLS_CLI_INPUTS_IMAGE_FILE_H

#include "sources.h"

struct image {
    restride_tensor pixels; /* float32[1,channels,height,width], from 0 to 255; for restride_tensor_free */
    bool has_16_bits;       /* so that the values have fractions, in steps of 1/257 */
    bool has_lost_alpha, was_turned;
};

/* With 1 channel for grey, 3 for RGB or 4 for RGBA, whatever the file has, and upright if it is a JPEG with an EXIF
 * orientation. It complains if it fails. */
bool read_image(const struct source *source, int channels, struct image *image);

#endif
