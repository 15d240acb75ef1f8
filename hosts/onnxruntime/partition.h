/* Decides which nodes Restride runs, and in which groups. */
#ifndef HOSTS_ONNXRUNTIME_PARTITION_H
#define HOSTS_ONNXRUNTIME_PARTITION_H

#include "hosts/onnxruntime/settings.h"
#include "hosts/onnxruntime/view.h"

/* Whether all nodes are supported, as far as that shows without the graph around them. */
bool may_support_all(struct view *view, const struct settings *settings);

OrtStatus *claim_groups(struct view *view, const struct settings *settings, OrtEpGraphSupportInfo *claims);

#endif
