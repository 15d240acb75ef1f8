#include "hosts/onnxruntime/provider.h"

#include "hosts/onnxruntime/kernel.h"
#include "hosts/onnxruntime/partition.h"

struct provider {
    OrtEp ep;
    struct settings settings;
    struct trust trust; /* of the graph that was offered last, whose groups are compiled next */
    bool has_compiled;
};

static const char *get_name(const OrtEp *ep)
{
    (void)ep;
    return PROVIDER_NAME;
}

/* Bodies are offered before the node that holds them, which can be claimed only if they were left whole. */
static OrtStatus *waits_for_parent(struct provider *provider, const OrtNode *parent, const OrtGraph *body,
                                   struct view *body_view, bool *waits)
{
    size_t visible_bodies;
    TRY(ort->Node_GetNumSubgraphs(parent, &visible_bodies));
    *waits = may_support_all(body_view, &provider->settings);
    if (!*waits || !visible_bodies)
        return NULL;
    struct view view;
    OrtStatus *status = view_read_parent(parent, body, &provider->trust, &view);
    *waits = !status && may_support_all(&view, &provider->settings);
    view_free(&view);
    return status;
}

/* ONNX Runtime 1.23 names the groups of every graph alike, and then fails on the clash. So only one graph can have any,
 * which had better not be a body. It hides a body's parent too, but not what the body reads from around it. */
static OrtStatus *must_pass_in_release_23(const struct provider *provider, const struct view *view, bool *must_pass)
{
    *must_pass = provider->has_compiled;
    for (const struct view_node *node = view->nodes; node < view->nodes + view->node_count; node++)
        for (size_t i = 0; i < node->read_count && !*must_pass; i++)
            TRY(ort->ValueInfo_IsFromOuterScope(node->reads[i]->info, must_pass));
    return NULL;
}

static OrtStatus *claim(struct provider *provider, const OrtGraph *graph, struct view *view,
                        OrtEpGraphSupportInfo *claims)
{
    const OrtNode *parent = NULL;
    bool waits = false;
    TRY(ort->Graph_GetParentNode(graph, &parent));
    scratch_free(&provider->trust.memory);
    TRY(trust_read(graph, parent != NULL, &provider->trust));
    TRY(view_read(graph, &provider->trust, view));
    if (ort_release == 23)
        TRY(must_pass_in_release_23(provider, view, &waits));
    else if (parent)
        TRY(waits_for_parent(provider, parent, graph, view, &waits));
    return waits ? NULL : claim_groups(view, &provider->settings, claims);
}

static OrtStatus *get_capability(OrtEp *ep, const OrtGraph *graph, OrtEpGraphSupportInfo *claims)
{
    struct view view = {0};
    OrtStatus *status = claim((struct provider *)ep, graph, &view, claims);
    view_free(&view);
    return status;
}

static OrtStatus *compile(OrtEp *ep, const OrtGraph **graphs, const OrtNode **fused_nodes, size_t count,
                          OrtNodeComputeInfo **infos, OrtNode **context_nodes)
{
    (void)context_nodes;
    struct provider *provider = (struct provider *)ep;
    provider->has_compiled |= count > 0;
    for (size_t i = 0; i < count; i++) {
        struct view view;
        OrtStatus *status = view_read(graphs[i], &provider->trust, &view);
        if (!status)
            status = kernel_create(&view, fused_nodes[i], &provider->settings, &infos[i]);
        view_free(&view);
        TRY(status);
    }
    return NULL;
}

static void release_kernels(OrtEp *ep, OrtNodeComputeInfo **infos, size_t count)
{
    (void)ep;
    for (size_t i = 0; i < count; i++)
        kernel_free(infos[i]);
}

OrtStatus *provider_create(const OrtSessionOptions *session, const OrtLogger *logger, OrtEp **ep)
{
    struct provider *provider = calloc(1, sizeof *provider);
    TRY_ALLOC(provider);
    provider->ep = (OrtEp){.ort_version_supported = ort_version,
                           .GetName = get_name,
                           .GetCapability = get_capability,
                           .Compile = compile,
                           .ReleaseNodeComputeInfos = release_kernels};
    OrtStatus *status = settings_read(session, logger, &provider->settings);
    if (status)
        free(provider);
    *ep = status ? NULL : &provider->ep;
    return status;
}

void provider_free(OrtEp *ep)
{
    struct provider *provider = (struct provider *)ep;
    if (provider)
        scratch_free(&provider->trust.memory);
    free(provider);
}
