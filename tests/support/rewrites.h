/* Tests of the model passes: text in, text out. `pass` is a pass's name, or NULL for the whole pipeline. */
#ifndef TESTS_SUPPORT_REWRITES_H
#define TESTS_SUPPORT_REWRITES_H

#include "ir/graph.h"
#include "tests/support/suite.h"

/* Ends the test unless the pass turns `before` into `after`, names aside, leaves nothing dead behind, and keeps the
 * results of the reference implementations. A constant of `after` whose name starts with "any" matches any elements.
 * The two texts are appended to `declarations`. With `after` at NULL, any graph will do. */
void require_rewrite(const char *file, unsigned line, const char *pass, const char *declarations, const char *before,
                     const char *after);

#define REQUIRE_REWRITE(pass, declarations, before, after)                                                             \
    require_rewrite(__FILE__, __LINE__, pass, declarations, before, after)
#define REQUIRE_UNCHANGED(pass, declarations, body) require_rewrite(__FILE__, __LINE__, pass, declarations, body, body)

/* Ends the test unless running fails both before and after the pass, and then with that in its message. The symbolic
 * dims are 2, 3 and so on, as they are above. */
void require_rewrite_fails(const char *file, unsigned line, const char *pass, const char *declarations,
                           const char *body, const char *message);

#define REQUIRE_REWRITE_FAILS(pass, declarations, body, message)                                                       \
    require_rewrite_fails(__FILE__, __LINE__, pass, declarations, body, message)

/* The graph after the pass, which the caller frees. */
struct graph *rewritten_graph(const char *pass, const char *text);

#endif
