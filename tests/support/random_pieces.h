/* What the files of the random graphs' generator share. */
#ifndef TESTS_SUPPORT_RANDOM_PIECES_H
#define TESTS_SUPPORT_RANDOM_PIECES_H

#include "tests/support/random_graph.h"

struct generator {
    struct random_model *model;
    struct arena *arena;
    unsigned short *random;
    int64_t most_elements; /* of a value */
    int depth;             /* of bodies */
    bool is_plain;         /* as random_graph has it */
    bool is_network;       /* many channels, and mostly the blocks that kernels fuse */
    bool is_wide;          /* a network with images large enough for Winograd's convolution */
    /* A bit for each kind of piece that this graph goes without. The rest then meet each other more often. */
    uint64_t left_out;

    /* The piece being made. */
    int x, axis;
    struct text pattern;
    /* The shape rules cannot tell the results of a piece that ends a stage, so it lists them itself. */
    struct random_value results[2];
    int result_count;
};

/* A piece is a pattern, or a function that writes one and returns whether it could. In a pattern,
 *
 *   <a|b>     is one of the alternatives, and may nest
 *   @ and ^   are the first and the second result; with a letter after it, @ is a name within the piece
 *   $x        is the main operand, with the type $t, the rank $r, $c channels and a last dim of $l
 *   $a        is one of its axes, of size $n
 *   $y $z $j  are values of its type: one that broadcasts with it, one of its shape, and one to join along $a
 *   $k $s     are a number of channels, and a new seed
 *
 * A piece that does not fit its operands in every run is dropped. */
struct piece {
    int weight;
    enum { TAKES_ANY, TAKES_FLOAT, TAKES_EXACT_FLOAT, TAKES_INTEGER, TAKES_BOOL } takes;
    enum { EXACT, ROUNDS, ENDS_STAGE } effect;
    const char *pattern;
    bool (*write)(struct generator *generator);
};

/* random_graph.c */
int random_below(struct generator *generator, int limit);
int random_channels(struct generator *generator);
void add_pieces(struct generator *generator, int count);
bool may_hold_nans(const struct generator *generator);
bool has_same_shapes(const struct random_model *model, int a, int b);

/* The inputs and the pieces that the values in the set `needed` depend on. Returns the set of those inputs. */
uint64_t append_statements(const struct random_model *model, uint64_t needed, struct text *text);

#define RANDOM_ITEM(generator, ...)                                                                                    \
    ((const int[]){__VA_ARGS__}[random_below(generator, sizeof((const int[]){__VA_ARGS__}) / sizeof(int))])

static inline const struct random_value *main_operand(const struct generator *generator)
{
    return &generator->model->values[generator->x];
}

/* random_pieces.c */
const struct piece *random_piece(struct generator *generator);

/* random_windows.c */
bool write_conv(struct generator *generator);
bool write_conv_transpose(struct generator *generator);
bool write_pool(struct generator *generator);
bool write_resize(struct generator *generator);

/* random_quantized.c */
bool write_quantized(struct generator *generator);
bool write_quantized_weights(struct generator *generator);

/* random_special.c */
bool write_special(struct generator *generator);
bool write_masked_attention(struct generator *generator);
bool write_cast_to_integer(struct generator *generator);
bool write_half_overflow(struct generator *generator);

/* random_blocks.c */
bool write_wide_conv(struct generator *generator);
bool write_counting_conv(struct generator *generator);
bool write_block(struct generator *generator);

/* random_stages.c */
bool write_boundary(struct generator *generator);
bool write_if(struct generator *generator);
bool write_loop(struct generator *generator);
bool write_relay_loop(struct generator *generator);

#endif
