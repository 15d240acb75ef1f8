#include "frontend/frontend.h"
#include "ir/evaluate.h"
#include "tests/support/suite.h"
#include "tests/support/temp_folder.h"

#include <stdio.h>
#include <string.h>

/* The layers are in no order, the ports' ids do not ascend, and the constant is not aligned. */
static const char clean[] =
    "<net name='n' version='11'><layers>\n"
    "<layer id='9' name='out' type='Result' version='opset1'><input><port id='0'/></input></layer>\n"
    "<layer id='4' name='minus' type='Subtract' version='opset1'><output><port id='1' names='5,a\\,b&amp;'/></output>"
    "<input><port id='7'/><port id='3'/></input></layer>\n"
    "<layer id='2' name='w' type='Const' version='opset1'><data element_type='f32' shape='' offset='1' size='4'/>"
    "<output><port id='0'/></output></layer>\n"
    "<layer id='0' name='x' type='Parameter' version='opset1'><data element_type='f32' shape='1..4'/>"
    "<output><port id='0'/></output></layer>\n"
    "<layer id='5' name='dead' type='Unheard' version='opset1'/></layers><edges>\n"
    "<edge from-layer='0' from-port='0' to-layer='4' to-port='7'/>\n"
    "<edge from-layer='2' from-port='0' to-layer='4' to-port='3'/>\n"
    "<edge from-layer='4' from-port='1' to-layer='9' to-port='0'/></edges></net>\n";

static const char *edited(const char *old, const char *replacement)
{
    char text[2 * sizeof clean];
    const char *place = strstr(clean, old);
    REQUIRE(place);
    (void)snprintf(text, sizeof text, "%.*s%s%s", (int)(place - clean), clean, replacement, place + strlen(old));
    return temp_file("model.xml", text, strlen(text));
}

static restride_status import(const char *path, struct graph **graph)
{
    temp_file("model.bin", "\0\0\0\0\x40", 5);
    return frontend_import(path, NULL, graph);
}

static void expect_subtraction_of_two(const char *path)
{
    struct graph *graph;
    REQUIRE_OK(import(path, &graph));
    REQUIRE(strcmp(graph->outputs.items[0].name, "a,b&") == 0);
    struct arena arena = {0};
    struct tensor y;
    REQUIRE_OK(graph_evaluate(graph, &(struct tensor){RESTRIDE_FLOAT32, {1, {1}}, (float[]){7}}, &arena, &y));
    REQUIRE(y.type == RESTRIDE_FLOAT32 && *(float *)y.data == 5);
    arena_free(&arena);
    graph_free(graph);
}

static void files_as_people_save_them_read_alike(void)
{
    expect_subtraction_of_two(edited("", ""));
    expect_subtraction_of_two(edited("", "\xef\xbb\xbf\r\n<?xml version='1.0'?>\r\n<!-- a remark -->"));
    expect_subtraction_of_two(edited("", "<!DOCTYPE net SYSTEM 'absent.dtd'>"));
    expect_subtraction_of_two(edited("version='11'", "version='10'"));
    char wide[2 * sizeof clean] = "\xff\xfe";
    for (size_t i = 0; clean[i]; i++)
        wide[2 + 2 * i] = clean[i];
    expect_subtraction_of_two(temp_file("model.xml", wide, sizeof wide));
}

static void faults_name_the_line_and_the_layer(void)
{
    static const char *const faults[][3] = {
        {"offset='1'", "offset='2'", "line 4: Const \"w\": its 4 bytes at offset 2 reach past the end"},
        {"offset='1'", "offset='9223372036854775807'", "reach past the end"},
        {"size='4'", "size='3'", "line 4: Const \"w\": its size is 3"},
        {"from-layer='2'", "from-layer='8'", "line 8: the edge to Subtract \"minus\": there is no layer with the id 8"},
        {"from-layer='2' from-port='0'", "from-layer='4' from-port='1'",
         "line 3: Subtract \"minus\": there is a cycle"},
        {"<port id='3'/>", "<port id='3'/><port id='8'/>", "no edge leads to its input 2"},
        {"'Subtract'", "'Proposal'", "Proposal (\"minus\" on line 3)"},
        {"id='5'", "id='4'", "its id 4 is also that of \"minus\""},
        {"version='11'", "version='7'", "IR version 7"},
        {"1..4", "1,,4", "the attribute shape"},
        {"</net>", "", "not well-formed"},
        {"", "<!DOCTYPE net [<!ENTITY e 'text'>]>", "entities are never expanded"},
        {"'minus'", "'&e;'", "line 3: it is not well-formed"},
    };
    struct graph *graph;
    for (size_t i = 0; i < COUNT_OF(faults); i++)
        REQUIRE_ERROR(import(edited(faults[i][0], faults[i][1]), &graph), faults[i][2]);
    REQUIRE_ERROR(import(temp_file("alone.xml", clean, strlen(clean)), &graph), "alone.bin");
}

TEST_MAIN(TEST(files_as_people_save_them_read_alike), TEST(faults_name_the_line_and_the_layer))
