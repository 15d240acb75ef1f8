#ifndef PLUGIN_CPU_CALIBRATE_H
#define PLUGIN_CPU_CALIBRATE_H

#include "plugin_cpu/machine.h"

/* Times the kernels of an instruction set (NULL: the best) on the calling thread, and appends a machine profile. */
restride_status calibrate(const char *isa_choice, struct text *text);

#endif
