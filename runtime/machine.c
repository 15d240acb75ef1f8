/* The calls about machine profiles. */
#include "restride/restride.h"

#include "plugin_cpu/calibrate.h"
#include "runtime/model.h"

restride_status restride_calibrate(const char *isa, char **text)
{
    if (!text)
        return INVALID_ARGUMENT("restride_calibrate needs a place for its text");
    *text = NULL;
    struct text profile = {0};
    TRY(calibrate(isa, &profile));
    return text_finish(&profile, text);
}

const char *restride_model_machine(const restride_model *model)
{
    return model->target.traits.machine;
}
