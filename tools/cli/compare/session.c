#include "session.h"

#include <stdlib.h>
#include <string.h>

#define VERSION_TIMEOUT_SECONDS 10.0

static char *blame_side(const struct session *session, int side, char *cause)
{
    if (!cause)
        return NULL;
    char *failure =
        format_string("the %s side (%s): %s", side_name(side), session->comparison->sides[side].binary, cause);
    free(cause);
    return failure;
}

char *run_side(struct session *session, int side, const char *command, const char *const *arguments)
{
    const struct side *given = &session->comparison->sides[side];
    struct words line = {0};
    words_add(&line, given->binary);
    words_add(&line, command);
    words_take(&line, format_string("%s%s", given->model[0] == '-' ? "./" : "", given->model));
    words_add_all(&line, &session->interface.input_arguments);
    for (size_t i = 0; i < given->options->count; i++) {
        const char *word = given->options->items[i];
        if (strcmp(command, "bench") == 0 || !is_option(word, "--streams"))
            words_add(&line, word);
        else if (!strchr(word, '='))
            i++;
    }
    while (*arguments)
        words_add(&line, *arguments++);
    char *cause =
        workspace_run(&session->workspace, &(struct child){.arguments = line.items, .timeout = session->timeout});
    words_free(&line);
    return blame_side(session, side, cause);
}

static char *check_binary(struct session *session, int side)
{
    char *const line[] = {(char *)session->comparison->sides[side].binary, "--version", NULL};
    const struct child child = {.arguments = line, .logs_output = true, .timeout = VERSION_TIMEOUT_SECONDS};
    char *cause = workspace_run(&session->workspace, &child);
    char *answer = workspace_read_log(&session->workspace);
    if (cause || !strcasestr(answer, "restride")) {
        char *reason = cause ? cause : format_string("--version gives \"%.*s\"", (int)strcspn(answer, "\n"), answer);
        cause = format_string("this is no working Restride: %s", reason);
        free(reason);
    }
    free(answer);
    return blame_side(session, side, cause);
}

static char *run_session(struct session *session)
{
    char *failure = NULL;
    for (int side = OLD; !failure && side < SIDE_COUNT; side++)
        failure = check_binary(session, side);
    show_progress("Loading %s", session->comparison->sides[OLD].model);
    if (!failure)
        failure = prepare_interface(&session->workspace, session->comparison, &session->interface);
    if (!failure)
        failure = take_turns(session);
    if (!failure)
        compare_side_outputs(session);
    return failure;
}

bool run_comparison(struct comparison *comparison)
{
    const double start = monotonic_seconds();
    struct session session = {.comparison = comparison};
    if (!workspace_open(&session.workspace))
        return false;
    comparison->failure = run_session(&session);
    interface_free(&session.interface);
    workspace_close(&session.workspace);
    comparison->seconds = monotonic_seconds() - start;
    return true;
}

void comparison_free(struct comparison *comparison)
{
    for (struct side *side = comparison->sides; side < comparison->sides + SIDE_COUNT; side++) {
        free(side->version);
        free(side->cpu);
        free(side->isa);
        free(side->times_ms);
    }
    free(comparison->nodes);
    free(comparison->failure);
    free(comparison->output_detail);
    difference_free(&comparison->difference);
    profile_free(&comparison->plans[OLD]);
    profile_free(&comparison->plans[NEW]);
    words_free(&comparison->notes);
}
