#include "passes/plan/memory_plan.h"

#include "base/memory.h"
#include "base/sizes.h"
#include "ir/tensor/desc.h"

#include <string.h>

#define FOREVER SIZE_MAX

struct life {
    size_t first_step, last_step; /* counted from 1; 0 if no step uses the buffer */
    bool shares_last_region;      /* another step of its last step's region uses it too */
    size_t donor;                 /* the buffer whose memory it takes over, or 0 */
    bool is_placed, is_handed_on;
};

struct gap {
    size_t offset, bytes;
};

struct layout_state {
    struct builder *builder;
    struct life *lives;
    LIST(struct gap) gaps; /* by offset, never adjacent */
};

static size_t rounded_bytes(const struct plan_buffer *buffer)
{
    return (size_t)round_up((int64_t)buffer->bytes, CACHE_LINE_BYTES);
}

static void find_lives(const struct plan *plan, struct life *lives)
{
    for (size_t s = 0; s < plan->steps.count; s++) {
        const struct plan_step *step = &plan->steps.items[s];
        for (size_t a = 0; a < step->address_count; a++) {
            struct life *life = &lives[plan->addresses.items[step->first_address + a].buffer];
            if (life->last_step == s + 1)
                continue;
            life->shares_last_region = life->last_step && plan->steps.items[life->last_step - 1].region == step->region;
            life->first_step = life->first_step ? life->first_step : s + 1;
            life->last_step = s + 1;
        }
    }
    for (size_t i = 0; i < plan->graph->outputs.count; i++)
        lives[plan->outputs[i]->buffer].last_step = FOREVER;
}

static void choose_overwrites(const struct builder *builder, struct life *lives)
{
    const struct plan_buffer *buffers = builder->plan->buffers.items;
    for (size_t i = 0; i < builder->overwrites.count; i++) {
        const struct overwrite *overwrite = &builder->overwrites.items[i];
        const struct plan_buffer *input = &buffers[overwrite->input_buffer];
        const struct plan_buffer *output = &buffers[overwrite->output_buffer];
        struct life *dying = &lives[overwrite->input_buffer];
        struct life *born = &lives[overwrite->output_buffer];
        const bool dies_here = dying->last_step == overwrite->step + 1 && !dying->shares_last_region;
        const bool is_one_tensor =
            output->bytes == desc_span_bytes(&builder->plan->steps.items[overwrite->step].outputs[0]->desc);
        if (dies_here && born->first_step == overwrite->step + 1 && is_one_tensor && !born->donor &&
            input->kind == BUFFER_ARENA && output->kind == BUFFER_ARENA && input->bytes == output->bytes) {
            born->donor = overwrite->input_buffer;
            dying->is_handed_on = true;
        }
    }
}

static void remove_gap(struct layout_state *state, size_t index)
{
    struct gap *gaps = state->gaps.items;
    memmove(&gaps[index], &gaps[index + 1], (--state->gaps.count - index) * sizeof *gaps);
}

/* The tightest gap that fits, or else the end of the arena. */
static restride_status take(struct layout_state *state, size_t bytes, size_t *offset)
{
    struct gap *gaps = state->gaps.items;
    size_t best = state->gaps.count;
    for (size_t i = 0; i < state->gaps.count; i++)
        if (gaps[i].bytes >= bytes && (best == state->gaps.count || gaps[i].bytes < gaps[best].bytes))
            best = i;
    if (best < state->gaps.count) {
        *offset = gaps[best].offset;
        gaps[best] = (struct gap){*offset + bytes, gaps[best].bytes - bytes};
        if (gaps[best].bytes == 0)
            remove_gap(state, best);
        return RESTRIDE_OK;
    }
    size_t *end = &state->builder->plan->arena_bytes;
    const bool ends_in_gap = best > 0 && gaps[best - 1].offset + gaps[best - 1].bytes == *end;
    *offset = ends_in_gap ? gaps[--state->gaps.count].offset : *end;
    if (!checked_add(*offset, bytes, end) || *end > INT64_MAX / 2)
        return FAIL(RESTRIDE_LIMIT_EXCEEDED, "the activations need more memory than can be addressed");
    return RESTRIDE_OK;
}

static restride_status give_back(struct layout_state *state, struct gap freed)
{
    TRY_PUSH(state->gaps, &state->builder->arena, freed);
    struct gap *gaps = state->gaps.items;
    size_t index = state->gaps.count - 1;
    for (; index > 0 && gaps[index - 1].offset > freed.offset; index--)
        gaps[index] = gaps[index - 1];
    gaps[index] = freed;
    for (size_t i = index + 1; i > 0 && i + 1 > index; i--)
        if (i < state->gaps.count && gaps[i - 1].offset + gaps[i - 1].bytes == gaps[i].offset) {
            gaps[i - 1].bytes += gaps[i].bytes;
            remove_gap(state, i);
        }
    return RESTRIDE_OK;
}

static restride_status place_newborn(struct layout_state *state, const struct plan_step *step)
{
    const struct plan *plan = state->builder->plan;
    for (size_t a = 0; a < step->address_count; a++) {
        const size_t index = plan->addresses.items[step->first_address + a].buffer;
        struct plan_buffer *buffer = &plan->buffers.items[index];
        struct life *life = &state->lives[index];
        if (life->is_placed || buffer->kind != BUFFER_ARENA || buffer->bytes == 0)
            continue;
        life->is_placed = true;
        if (life->donor)
            buffer->offset = plan->buffers.items[life->donor].offset;
        else
            TRY(take(state, rounded_bytes(buffer), &buffer->offset));
    }
    return RESTRIDE_OK;
}

static restride_status free_dead(struct layout_state *state, size_t step_index)
{
    const struct plan *plan = state->builder->plan;
    const struct plan_step *step = &plan->steps.items[step_index];
    for (size_t a = 0; a < step->address_count; a++) {
        const size_t index = plan->addresses.items[step->first_address + a].buffer;
        const struct plan_buffer *buffer = &plan->buffers.items[index];
        struct life *life = &state->lives[index];
        if (life->is_placed && life->last_step == step_index + 1 && !life->is_handed_on) {
            life->is_placed = false;
            TRY(give_back(state, (struct gap){buffer->offset, rounded_bytes(buffer)}));
        }
    }
    return RESTRIDE_OK;
}

restride_status plan_memory(struct builder *builder)
{
    const struct plan *plan = builder->plan;
    struct layout_state state = {.builder = builder};
    TRY_NEW(state.lives, &builder->arena, plan->buffers.count);
    find_lives(plan, state.lives);
    choose_overwrites(builder, state.lives);
    for (size_t s = 0, freed = 0; s < plan->steps.count; s++) {
        for (; plan->steps.items[freed].region != plan->steps.items[s].region; freed++)
            TRY(free_dead(&state, freed));
        TRY(place_newborn(&state, &plan->steps.items[s]));
    }
    return RESTRIDE_OK;
}
