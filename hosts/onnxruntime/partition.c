/* Each node gets a phase: the most times that a path to it leaves the supported nodes. The supported nodes of one phase
 * are convex, the phases form no cycle, and no partition has fewer groups. A phase is cut further only where Restride
 * refuses it as a whole. */
#include "hosts/onnxruntime/partition.h"

#include "hosts/onnxruntime/translate.h"

/* Refusing a node can move others to new groups, which are checked in turn. This keeps that work linear. */
enum { MOST_ROUNDS = 4 };

/* In 1.26, ONNX Runtime still does not pass a group what only the bodies in it read. */
enum { OLDEST_RELEASE_KNOWN_TO_PASS_CAPTURES = 32 };

struct verdict {
    bool is_refused;
    bool is_constant; /* it reads only constants, and what was made of them */
    size_t phase, latest_phase;
    size_t group; /* from 1; 0 for none */
};

struct group {
    struct view_node **nodes;
    size_t count;
    bool is_dropped;
};

struct partition {
    struct view *view;
    const struct settings *settings;
    struct verdict *verdicts;
    struct view_node **order; /* the supported nodes, by phase */
    size_t *phase_ends;
    struct group *groups;
    size_t group_count;
    bool has_changed;
};

static struct verdict *verdict_on(const struct partition *partition, const struct view_node *node)
{
    return &partition->verdicts[node - partition->view->nodes];
}

static OrtStatus *check(struct view *view, const struct settings *settings, struct view_node *const *nodes,
                        size_t count)
{
    /* A node that is refused for the budget would run in ONNX Runtime, which has none. Compiling reports it instead. */
    restride_options options = settings->options;
    options.memory_budget = 0;
    restride_graph *graph;
    OrtStatus *status = translate(view, nodes, count, "not claimed", &graph);
    if (!status)
        status = status_of(restride_graph_check(graph, &options));
    restride_graph_free(graph);
    return status;
}

static bool is_supported(const struct partition *partition, struct view_node *const *nodes, size_t count)
{
    return succeeded(check(partition->view, partition->settings, nodes, count));
}

/* Takes the status that says why. */
static void refuse(struct partition *partition, const struct view_node *node, OrtStatus *reason)
{
    const char *op, *name;
    struct verdict *verdict = verdict_on(partition, node);
    if (!verdict->is_refused && succeeded(ort->Node_GetOperatorType(node->node, &op)) &&
        succeeded(ort->Node_GetName(node->node, &name)))
        log_info(partition->settings->logger, "%s \"%s\" is left to ONNX Runtime. %s", op, name,
                 ort->GetErrorMessage(reason));
    ort->ReleaseStatus(reason);
    partition->has_changed |= !verdict->is_refused;
    verdict->is_refused = true;
}

static bool is_taken(const struct view_node *node)
{
    const char *provider = NULL;
    return succeeded(ort->Node_GetEpName(node->node, &provider)) && provider && provider[0];
}

/* Restride may work out a rank that ONNX Runtime does not know, so such a node is judged only with its group. */
static OrtStatus *check_alone(struct view *view, const struct settings *settings, struct view_node *node)
{
    for (size_t i = 0; i < node->read_count; i++)
        if (!node->reads[i]->has_rank && !node->reads[i]->is_constant)
            return NULL;
    return check(view, settings, &node, 1);
}

bool may_support_all(struct view *view, const struct settings *settings)
{
    for (size_t i = 0; i < view->node_count; i++)
        if (is_taken(&view->nodes[i]) || !succeeded(check_alone(view, settings, &view->nodes[i])))
            return false;
    return true;
}

static void assign_earliest_phases(struct partition *partition)
{
    for (size_t n = 0; n < partition->view->node_count; n++) {
        const struct view_node *node = &partition->view->nodes[n];
        struct verdict *verdict = &partition->verdicts[n];
        *verdict = (struct verdict){verdict->is_refused, .is_constant = !verdict->is_refused, .latest_phase = SIZE_MAX};
        for (size_t i = 0; i < node->read_count; i++) {
            if (!node->reads[i]->producer) {
                verdict->is_constant &= node->reads[i]->is_constant;
                continue;
            }
            const struct verdict *source = verdict_on(partition, node->reads[i]->producer);
            const size_t phase = source->phase + (verdict->is_refused && !source->is_refused);
            verdict->phase = phase > verdict->phase ? phase : verdict->phase;
            verdict->is_constant &= source->is_constant;
        }
    }
}

/* A weight's DequantizeLinear, say, belongs with the node that reads the weight. */
static void delay_constant_nodes(struct partition *partition)
{
    for (size_t n = partition->view->node_count; n-- > 0;) {
        const struct view_node *node = &partition->view->nodes[n];
        struct verdict *verdict = &partition->verdicts[n];
        if (verdict->is_constant && verdict->latest_phase != SIZE_MAX)
            verdict->phase = verdict->latest_phase;
        for (size_t i = 0; i < node->read_count; i++) {
            struct verdict *source = node->reads[i]->producer ? verdict_on(partition, node->reads[i]->producer) : NULL;
            if (source && source->is_constant && verdict->phase - verdict->is_refused < source->latest_phase)
                source->latest_phase = verdict->phase - verdict->is_refused;
        }
    }
}

/* A counting sort, which keeps the topological order within a phase. */
static void sort_by_phase(struct partition *partition)
{
    const size_t count = partition->view->node_count;
    size_t *ends = partition->phase_ends;
    memset(ends, 0, (count + 1) * sizeof *ends);
    for (size_t n = 0; n < count; n++)
        ends[partition->verdicts[n].phase + 1] += !partition->verdicts[n].is_refused;
    for (size_t phase = 1; phase <= count; phase++)
        ends[phase] += ends[phase - 1];
    for (size_t n = 0; n < count; n++)
        if (!partition->verdicts[n].is_refused)
            partition->order[ends[partition->verdicts[n].phase]++] = &partition->view->nodes[n];
}

static void add_group(struct partition *partition, struct view_node **nodes, size_t count)
{
    partition->groups[partition->group_count++] = (struct group){nodes, count};
    for (size_t i = 0; i < count; i++)
        verdict_on(partition, nodes[i])->group = partition->group_count;
}

/* The first node is supported. Doubling before halving makes the cost depend on the answer, and not on `count`. */
static size_t longest_supported_start(const struct partition *partition, struct view_node *const *nodes, size_t count)
{
    size_t good = 1, bad = count + 1;
    while (bad - good > 1) {
        const size_t middle = good + (bad - good) / 2, length = 2 * good < middle ? 2 * good : middle;
        *(is_supported(partition, nodes, length) ? &good : &bad) = length;
    }
    return good;
}

static void group_phase(struct partition *partition, struct view_node **nodes, size_t count)
{
    if (is_supported(partition, nodes, count)) {
        add_group(partition, nodes, count);
        return;
    }
    for (size_t first = 0; first < count;) {
        OrtStatus *reason = check(partition->view, partition->settings, &nodes[first], 1);
        const size_t length = reason ? 1 : longest_supported_start(partition, &nodes[first], count - first);
        if (reason)
            refuse(partition, nodes[first], reason);
        else
            add_group(partition, &nodes[first], length);
        first += length;
    }
}

static void form_groups(struct partition *partition)
{
    assign_earliest_phases(partition);
    delay_constant_nodes(partition);
    sort_by_phase(partition);
    partition->group_count = 0;
    for (size_t phase = 0, first = 0; phase < partition->view->node_count; first = partition->phase_ends[phase++])
        if (partition->phase_ends[phase] > first)
            group_phase(partition, &partition->order[first], partition->phase_ends[phase] - first);
}

static void refuse_at_border(struct partition *partition, const struct view_node *node, const struct view_value *value)
{
    const struct verdict *verdict = node ? verdict_on(partition, node) : NULL;
    if (!verdict || verdict->is_refused)
        return;
    partition->groups[verdict->group - 1].is_dropped = true;
    refuse(partition, node,
           failure(ORT_FAIL, "\"%s\" is not a tensor of numbers, and cannot enter or leave a group", value->name));
}

static void check_reads(struct partition *partition, const struct view_node *node)
{
    const struct verdict *verdict = verdict_on(partition, node);
    for (size_t i = 0; i < node->read_count; i++) {
        const struct view_value *value = node->reads[i];
        const struct verdict *source = value->producer ? verdict_on(partition, value->producer) : NULL;
        if (value->can_cross || value->is_constant ||
            (source && source->group == verdict->group && !source->is_refused && !verdict->is_refused))
            continue;
        refuse_at_border(partition, node, value);
        refuse_at_border(partition, value->producer, value);
    }
}

static void check_captures(struct partition *partition, struct group *group)
{
    const size_t visit = ++partition->view->visits;
    for (size_t n = 0; n < group->count; n++) {
        for (size_t i = 0; i < group->nodes[n]->first_capture; i++)
            group->nodes[n]->reads[i]->visit = visit;
        for (size_t i = 0; i < group->nodes[n]->write_count; i++)
            group->nodes[n]->writes[i]->visit = visit;
    }
    for (size_t n = 0; n < group->count; n++)
        for (size_t i = group->nodes[n]->first_capture; i < group->nodes[n]->read_count; i++) {
            const struct view_value *value = group->nodes[n]->reads[i];
            if (value->visit == visit || value->is_constant)
                continue;
            group->is_dropped = true;
            refuse(partition, group->nodes[n],
                   failure(ORT_FAIL, "this ONNX Runtime would not pass \"%s\" to its bodies", value->name));
        }
}

/* A refusal spreads along a chain of sequences, which is followed backwards and then forwards. */
static void check_borders(struct partition *partition)
{
    const struct view *view = partition->view;
    for (size_t i = 0; ort_release < OLDEST_RELEASE_KNOWN_TO_PASS_CAPTURES && i < partition->group_count; i++)
        check_captures(partition, &partition->groups[i]);
    for (size_t n = 0; n < view->node_count; n++)
        for (size_t i = 0; i < view->nodes[n].write_count; i++)
            if (view->nodes[n].writes[i]->is_output && !view->nodes[n].writes[i]->can_cross)
                refuse_at_border(partition, &view->nodes[n], view->nodes[n].writes[i]);
    for (size_t n = view->node_count; n-- > 0;)
        check_reads(partition, &view->nodes[n]);
    for (size_t n = 0; n < view->node_count; n++)
        check_reads(partition, &view->nodes[n]);
}

static bool take_whole_graph(struct partition *partition)
{
    struct view *view = partition->view;
    for (size_t n = 0; n < view->node_count; n++) {
        partition->verdicts[n].is_refused = is_taken(&view->nodes[n]);
        partition->has_changed |= partition->verdicts[n].is_refused;
        partition->order[n] = &view->nodes[n];
    }
    if (partition->has_changed || !is_supported(partition, partition->order, view->node_count))
        return false;
    add_group(partition, partition->order, view->node_count);
    check_borders(partition);
    return !partition->has_changed;
}

static void take_parts(struct partition *partition)
{
    struct view *view = partition->view;
    for (size_t n = 0; n < view->node_count; n++) {
        OrtStatus *reason =
            partition->verdicts[n].is_refused ? NULL : check_alone(view, partition->settings, &view->nodes[n]);
        if (reason)
            refuse(partition, &view->nodes[n], reason);
    }
    partition->has_changed = true;
    for (int round = 0; round < MOST_ROUNDS && partition->has_changed; round++) {
        partition->has_changed = false;
        form_groups(partition);
        check_borders(partition);
    }
}

OrtStatus *claim_groups(struct view *view, const struct settings *settings, OrtEpGraphSupportInfo *claims)
{
    struct partition partition = {view, settings};
    const OrtNode **members;
    if (!view->node_count)
        return NULL;
    TRY_NEW(partition.verdicts, &view->memory, view->node_count);
    TRY_NEW(partition.order, &view->memory, view->node_count);
    TRY_NEW(partition.phase_ends, &view->memory, view->node_count + 1);
    TRY_NEW(partition.groups, &view->memory, view->node_count);
    TRY_NEW(members, &view->memory, view->node_count);
    if (!take_whole_graph(&partition))
        take_parts(&partition);

    const OrtNodeFusionOptions fusion = {ort_version, .drop_constant_initializers = true};
    size_t claimed_nodes = 0, claimed_groups = 0;
    for (const struct group *group = partition.groups; group < partition.groups + partition.group_count; group++) {
        if (group->is_dropped)
            continue;
        for (size_t i = 0; i < group->count; i++)
            members[i] = group->nodes[i]->node;
        TRY(ort->GetEpApi()->EpGraphSupportInfo_AddNodesToFuse(claims, members, group->count, &fusion));
        claimed_nodes += group->count;
        claimed_groups++;
    }
    log_info(settings->logger, "claimed %zu of %zu nodes; groups: %zu", claimed_nodes, view->node_count,
             claimed_groups);
    return NULL;
}
