#include "passes/plan/forcing.h"

#include "base/memory.h"
#include "ir/tensor/desc.h"

#include <string.h>

static const char *kernel_of(const struct choice *choice)
{
    return choice->offer ? choice->offer->name : "view";
}

bool choice_is_allowed(const struct node_state *node, restride_layout forced_layout, const struct choice *choice)
{
    if (node->forced_kernel && strcmp(kernel_of(choice), node->forced_kernel) != 0)
        return false;
    return forced_layout == RESTRIDE_LAYOUT_AUTO || choice->layout == forced_layout ||
           (choice->offer && choice->layout == RESTRIDE_LAYOUT_AUTO);
}

restride_layout layout_forced_on(const struct problem *problem, const struct node_state *node)
{
    const restride_layout layout = problem->planning->options.layout;
    if (node->forced_layout != RESTRIDE_LAYOUT_AUTO || layout == RESTRIDE_LAYOUT_AUTO)
        return node->forced_layout;
    const struct node_choices *choices = &problem->nodes[node->index];
    for (size_t i = 0; i < choices->choices.count; i++) {
        const struct choice *choice = &choices->choices.items[i];
        const bool has_kernel = choice->offer ? choice->offer->given.node_count == 1 : choice->kind == STEP_CONCAT;
        if (has_kernel && choice->layout == layout && choice_is_allowed(node, layout, choice))
            return layout;
    }
    return RESTRIDE_LAYOUT_AUTO;
}

static bool repeats_earlier(const struct choice *choices, size_t index)
{
    for (size_t i = 0; i < index; i++)
        if (choices[i].layout == choices[index].layout &&
            strcmp(kernel_of(&choices[i]), kernel_of(&choices[index])) == 0)
            return true;
    return false;
}

static restride_status refuse_override(const struct node_state *node, const struct node_choices *choices)
{
    struct text text = {0};
    text_format(&text, "it has no kernel%s%s", node->forced_kernel ? " " : "",
                node->forced_kernel ? node->forced_kernel : "");
    if (node->forced_layout != RESTRIDE_LAYOUT_AUTO)
        text_format(&text, " for %s", layout_name(node->forced_layout));
    for (size_t i = 0; i < choices->choices.count; i++)
        if (!repeats_earlier(choices->choices.items, i))
            text_format(&text, "%s%s (%s)", i ? ", " : "; it has ", kernel_of(&choices->choices.items[i]),
                        layout_name(choices->choices.items[i].layout));
    char *message;
    TRY(text_finish(&text, &message));
    status_set_message("%s", message);
    memory_free(message);
    return node_context(node->node, RESTRIDE_INVALID_ARGUMENT);
}

restride_status check_overrides(const struct problem *problem)
{
    for (size_t n = 0; n < problem->planning->node_count; n++) {
        const struct node_state *node = &problem->planning->nodes[n];
        const struct node_choices *choices = &problem->nodes[n];
        bool is_possible = !node->forced_kernel && node->forced_layout == RESTRIDE_LAYOUT_AUTO;
        for (size_t i = 0; !is_possible && i < choices->choices.count; i++)
            is_possible = choice_is_allowed(node, node->forced_layout, &choices->choices.items[i]);
        if (!is_possible)
            return refuse_override(node, choices);
    }
    return RESTRIDE_OK;
}
