/* NonMaxSuppression. The chosen boxes are filed in strips along one axis, so that a candidate meets only those near it.
 * That matters most where a model shifts each class to a place of its own, and passes all boxes as one class. */
#include "base/memory.h"
#include "base/sizes.h"
#include "ir/ops/rules.h"
#include "ir/ops/sort.h"

#include <string.h>

enum { BOXES, SCORES, MOST_PER_CLASS, IOU_THRESHOLD, SCORE_THRESHOLD };
enum { BLOCK_BOXES = 8, CHOSEN_PER_STRIP = 16 };

static restride_status suppression_types(const struct op_call *call)
{
    for (size_t i = 0; i < call->input_count; i++)
        TRY(require_class(call, i, i == MOST_PER_CLASS ? INTEGERS : FLOATS));
    call->outputs[0]->type = RESTRIDE_INT64;
    call->outputs[0]->shape = (restride_shape){2, {DIM_UNKNOWN, 3}};
    return RESTRIDE_OK;
}

static int64_t most_per_class(const struct op_call *call)
{
    const int64_t box_count = call->inputs[BOXES]->shape.dims[1];
    const int64_t limit = call_input(call, MOST_PER_CLASS) ? dim_at(call->inputs[MOST_PER_CLASS], 0) : 0;
    return dim_is_integer(limit) ? clamp_i64(limit, 0, box_count) : box_count;
}

static restride_status suppression_shapes(const struct op_call *call)
{
    const restride_shape *boxes = &call->inputs[BOXES]->shape;
    const restride_shape *scores = &call->inputs[SCORES]->shape;
    if (scores->rank != 3 || shapes_conflict(boxes, &(restride_shape){3, {scores->dims[0], scores->dims[2], 4}}))
        return INVALID_MODEL("the boxes %s and the scores %s must be [batch,count,4] and [batch,classes,count]",
                             shape_text(boxes).chars, shape_text(scores).chars);
    TRY(require_one_element(call, MOST_PER_CLASS, "max_output_boxes_per_class"));
    TRY(require_one_element(call, IOU_THRESHOLD, "iou_threshold"));
    TRY(require_one_element(call, SCORE_THRESHOLD, "score_threshold"));
    if (call->symbol_values)
        call->outputs[0]->shape.dims[0] =
            dim_mul(call->dims, most_per_class(call), dims_product(call->dims, scores, 0, 2));
    return RESTRIDE_OK;
}

/* A box without a finite, positive area overlaps nothing. It is all zeros. */
struct box {
    float left, right, top, bottom, area;
};

struct box_block {
    float left[BLOCK_BOXES], right[BLOCK_BOXES], top[BLOCK_BOXES], bottom[BLOCK_BOXES], area[BLOCK_BOXES];
};

struct strip {
    int64_t first_block;
    int64_t count;
};

struct suppression {
    const struct op_call *call;
    int64_t box_count, most;
    float iou_threshold, least_score;
    float *widened_scores; /* of the class at hand, unless they are float32 */
    struct box *boxes;     /* of the image at hand */
    struct keyed *candidates;
    struct strip *strips;
    struct box_block *blocks;
    int64_t block_capacity;
    int64_t strip_count;
    double origin, strips_per_unit;
    int64_t chosen_count;
};

static struct box read_box(const struct tensor *boxes, int64_t index, bool is_centred)
{
    float v[4];
    for (int i = 0; i < 4; i++)
        v[i] = (float)real_at(boxes, 4 * index + i);
    struct box box = {v[0] - v[2] / 2, v[0] + v[2] / 2, v[1] - v[3] / 2, v[1] + v[3] / 2};
    if (!is_centred)
        box = (struct box){v[1] < v[3] ? v[1] : v[3], v[1] < v[3] ? v[3] : v[1], v[0] < v[2] ? v[0] : v[2],
                           v[0] < v[2] ? v[2] : v[0]};
    box.area = (box.right - box.left) * (box.bottom - box.top);
    return box.right > box.left && box.area > 0 && isfinite(box.area) ? box : (struct box){0};
}

static inline float lesser(float a, float b)
{
    return a < b ? a : b;
}

static inline float greater(float a, float b)
{
    return a > b ? a : b;
}

/* It has no branch and a fixed length, so it is vectorised. */
static bool block_suppresses(const struct box_block *block, struct box box, float threshold)
{
    int suppresses = 0;
    for (int i = 0; i < BLOCK_BOXES; i++) {
        const float width = lesser(box.right, block->right[i]) - greater(box.left, block->left[i]);
        const float height = lesser(box.bottom, block->bottom[i]) - greater(box.top, block->top[i]);
        const float shared = width * height;
        suppresses |= (width > 0) & (height > 0) & (shared / (box.area + block->area[i] - shared) > threshold);
    }
    return suppresses;
}

static int64_t strip_at(const struct suppression *job, float x)
{
    return min_i64((int64_t)((x - job->origin) * job->strips_per_unit), job->strip_count - 1);
}

/* Strips are no narrower than the average box, so the boxes lie in three strips each at most, on average. */
static void choose_strips(struct suppression *job, const struct keyed *candidates, int64_t count)
{
    float left = INFINITY;
    float right = -INFINITY;
    double widths = 0;
    int64_t solid_count = 0;
    for (int64_t i = 0; i < count; i++) {
        const struct box *box = &job->boxes[candidates[i].position];
        if (box->area == 0)
            continue;
        left = lesser(left, box->left);
        right = greater(right, box->right);
        widths += box->right - box->left;
        solid_count++;
    }
    const double span = solid_count ? (double)right - left : 1;
    const int64_t most_strips = min_i64(count, job->most) / CHOSEN_PER_STRIP;
    job->strip_count = solid_count ? max_i64(1, (int64_t)fmin(span * solid_count / widths, most_strips)) : 1;
    job->origin = left;
    job->strips_per_unit = job->strip_count / span;
}

/* Gives each strip room for all that it may come to hold. */
static restride_status lay_out_strips(struct suppression *job, const struct keyed *candidates, int64_t count)
{
    choose_strips(job, candidates, count);
    memset(job->strips, 0, (size_t)job->strip_count * sizeof *job->strips);
    for (int64_t i = 0; i < count; i++) {
        const struct box *box = &job->boxes[candidates[i].position];
        if (box->area != 0)
            for (int64_t strip = strip_at(job, box->left), last = strip_at(job, box->right); strip <= last; strip++)
                job->strips[strip].count++;
    }
    int64_t block_count = 0;
    for (int64_t strip = 0; strip < job->strip_count; strip++) {
        const int64_t needed = ceil_div(min_i64(job->strips[strip].count, job->most), BLOCK_BOXES);
        job->strips[strip] = (struct strip){block_count, 0};
        block_count += needed;
    }
    if (block_count <= job->block_capacity)
        return RESTRIDE_OK;
    memory_free(job->blocks);
    job->block_capacity = block_count;
    TRY_ALLOC(job->blocks = memory_resize(NULL, (size_t)block_count, sizeof *job->blocks));
    return RESTRIDE_OK;
}

static void file_box(struct suppression *job, struct strip *strip, struct box box)
{
    struct box_block *block = &job->blocks[strip->first_block + strip->count / BLOCK_BOXES];
    const int64_t lane = strip->count++ % BLOCK_BOXES;
    if (lane == 0)
        *block = (struct box_block){0};
    block->left[lane] = box.left;
    block->right[lane] = box.right;
    block->top[lane] = box.top;
    block->bottom[lane] = box.bottom;
    block->area[lane] = box.area;
}

static bool choose_unless_suppressed(struct suppression *job, struct box box)
{
    if (box.area == 0)
        return true;
    struct strip *first = &job->strips[strip_at(job, box.left)];
    const struct strip *last = &job->strips[strip_at(job, box.right)];
    for (const struct strip *strip = first; strip <= last; strip++)
        for (int64_t i = 0; i * BLOCK_BOXES < strip->count; i++)
            if (block_suppresses(&job->blocks[strip->first_block + i], box, job->iou_threshold))
                return false;
    for (struct strip *strip = first; strip <= last; strip++)
        file_box(job, strip, box);
    return true;
}

static int64_t list_candidates(const struct suppression *job, const struct tensor *scores, int64_t step, float least)
{
    const float *row = scores->data;
    int64_t count = 0;
    for (int64_t i = 0, end = job->box_count; i < end; i += step)
        if (row[i] >= least)
            job->candidates[count++] = (struct keyed){~sort_key_at(scores, i), i};
    return count;
}

static restride_status choose_from(struct suppression *job, int64_t image, int64_t class_index, int64_t count)
{
    TRY(lay_out_strips(job, job->candidates, count));
    const struct keyed *ranked = sort_keyed(job->candidates, count);
    const int64_t end = job->chosen_count + job->most;
    for (int64_t i = 0; i < count && job->chosen_count < end; i++) {
        TRY(check_cancelled(job->call->is_cancelled));
        if (choose_unless_suppressed(job, job->boxes[ranked[i].position])) {
            const int64_t row[] = {image, class_index, ranked[i].position};
            memcpy((int64_t *)job->call->outputs[0]->data + 3 * job->chosen_count++, row, sizeof row);
        }
    }
    return RESTRIDE_OK;
}

/* Where few boxes are wanted of many, the best ones mostly suffice. A sample of the scores tells where those end. */
static restride_status suppress_class(struct suppression *job, int64_t image, int64_t class_index)
{
    enum { SAMPLE_STEP = 32, TRIED_PER_CHOSEN = 4 };
    const struct tensor *all_scores = job->call->inputs[SCORES];
    const int64_t first = (image * all_scores->shape.dims[1] + class_index) * job->box_count;
    float *row = job->widened_scores ? job->widened_scores : (float *)all_scores->data + first;
    for (int64_t i = 0; job->widened_scores && i < job->box_count; i++)
        row[i] = (float)real_at(all_scores, first + i);
    const struct tensor scores = {RESTRIDE_FLOAT32, .data = row};
    const int64_t sampled = list_candidates(job, &scores, SAMPLE_STEP, job->least_score);
    const int64_t rank = job->most * TRIED_PER_CHOSEN / SAMPLE_STEP + 2;
    const int64_t start = job->chosen_count;
    if (rank < sampled / 2) {
        const float bar = row[sort_keyed(job->candidates, sampled)[rank].position];
        TRY(choose_from(job, image, class_index, list_candidates(job, &scores, 1, bar)));
        if (job->chosen_count == start + job->most)
            return RESTRIDE_OK;
        job->chosen_count = start;
    }
    return choose_from(job, image, class_index, list_candidates(job, &scores, 1, job->least_score));
}

static restride_status suppress_all(struct suppression *job)
{
    const struct op_call *call = job->call;
    const size_t box_count = (size_t)job->box_count;
    TRY_ALLOC(job->boxes = memory_resize(NULL, box_count, sizeof *job->boxes));
    TRY_ALLOC(job->candidates = memory_resize(NULL, box_count, 2 * sizeof *job->candidates));
    TRY_ALLOC(job->strips = memory_resize(NULL, box_count / CHOSEN_PER_STRIP + 1, sizeof *job->strips));
    if (call->inputs[SCORES]->type != RESTRIDE_FLOAT32)
        TRY_ALLOC(job->widened_scores = memory_resize(NULL, box_count, sizeof *job->widened_scores));
    const bool is_centred = attr_int(call->attrs, "center_point_box") != 0;
    for (int64_t image = 0; image < call->inputs[SCORES]->shape.dims[0]; image++) {
        for (int64_t i = 0; i < job->box_count; i++)
            job->boxes[i] = read_box(call->inputs[BOXES], image * job->box_count + i, is_centred);
        for (int64_t class_index = 0; class_index < call->inputs[SCORES]->shape.dims[1]; class_index++)
            TRY(suppress_class(job, image, class_index));
    }
    call->outputs[0]->shape.dims[0] = job->chosen_count;
    return RESTRIDE_OK;
}

static restride_status suppression_reference(const struct op_call *call)
{
    const struct tensor *iou = call_input(call, IOU_THRESHOLD);
    const struct tensor *bar = call_input(call, SCORE_THRESHOLD);
    struct suppression job = {call, call->inputs[BOXES]->shape.dims[1], most_per_class(call),
                              iou ? (float)real_at(iou, 0) : 0,
                              bar ? nextafterf((float)real_at(bar, 0), INFINITY) : -INFINITY};
    if (!(job.iou_threshold >= 0 && job.iou_threshold <= 1))
        return INVALID_ARGUMENT("iou_threshold is %g, but must lie from 0 to 1", job.iou_threshold);
    const restride_status status = suppress_all(&job);
    memory_free(job.widened_scores);
    memory_free(job.boxes);
    memory_free(job.candidates);
    memory_free(job.strips);
    memory_free(job.blocks);
    return status;
}

static const struct attr_schema suppression_attrs[] = {INT_SCHEMA("center_point_box", 0)};

const struct op_def non_max_suppression_op = {
    "NonMaxSuppression", TRAIT_SIZED_BY_DATA | TRAIT_OPAQUE, ARITY(2, 5), ATTRS(suppression_attrs),
    RULES(suppression_types, suppression_shapes, suppression_reference, pairwise_work)};
