#include "base/memory.h"
#include "plugin_cpu/threads/placement.h"
#include "tests/support/suite.h"

#include <hwloc.h>
#include <stdio.h>
#include <string.h>

/* Numbered as Linux does it: CPUs 0-23 and 48-71 are the first socket's, and n + 48 is the sibling of n. */
#define TWO_SOCKETS "pack:2 [numa] l3:1 core:24 pu:2(indexes=2*48:1*2)"
#define CHIPLETS "pack:1 [numa] l3:6 core:8 pu:1"
#define SPLIT_SOCKET "pack:1 l3:1 group:4 [numa] core:4 pu:1"

static struct topology topology;

static void use_machine(const char *description)
{
    hwloc_topology_t source;
    REQUIRE(hwloc_topology_init(&source) == 0 && hwloc_topology_set_synthetic(source, description) == 0);
    topology_load(source, &topology);
    hwloc_topology_destroy(source);
}

static struct cpu_set set_of(const char *list)
{
    struct cpu_set set = {0};
    hwloc_bitmap_t bitmap = hwloc_bitmap_alloc();
    REQUIRE(bitmap && (!*list || hwloc_bitmap_list_sscanf(bitmap, list) == 0));
    for (int bit = -1; (bit = hwloc_bitmap_next(bitmap, bit)) >= 0;)
        cpu_set_add(&set, bit);
    hwloc_bitmap_free(bitmap);
    return set;
}

/* "2@0-1 1@2": the threads and the CPUs of each stream. */
static const char *placed(struct allowance allowance, struct wishes wishes)
{
    static char text[4096];
    struct placement placement;
    REQUIRE_OK(place_streams(&topology, &allowance, &wishes, &placement));
    hwloc_bitmap_t bitmap = hwloc_bitmap_alloc();
    size_t length = 0;
    for (int i = 0; i < placement.count; i++) {
        hwloc_bitmap_zero(bitmap);
        for (unsigned cpu = 0; cpu < MAX_CPUS; cpu++)
            if (cpu_set_has(&placement.streams[i].cpus, cpu))
                hwloc_bitmap_set(bitmap, cpu);
        length += (size_t)snprintf(text + length, sizeof text - length, " %d@", placement.streams[i].threads);
        length += (size_t)hwloc_bitmap_list_snprintf(text + length, sizeof text - length, bitmap);
    }
    hwloc_bitmap_free(bitmap);
    memory_free(placement.streams);
    return text + 1;
}

static void expect(struct allowance allowance, struct wishes wishes, const char *expected)
{
    const char *found = placed(allowance, wishes);
    if (strcmp(found, expected) != 0)
        printf("\nexpected %s\n but got %s\n", expected, found);
    REQUIRE(strcmp(found, expected) == 0);
}

static struct allowance only(const char *cpus)
{
    return (struct allowance){set_of(cpus)};
}

static void each_stream_has_its_own_cores_in_one_socket(void)
{
    use_machine(TWO_SOCKETS);
    expect(only("0-95"), (struct wishes){.streams = 2}, "24@0-23,48-71 24@24-47,72-95");
    expect(only("0-95"), (struct wishes){.streams = 4}, "12@0-11,48-59 12@24-35,72-83 12@12-23,60-71 12@36-47,84-95");
    expect(only("0-95"), (struct wishes){4, 4}, "1@0,48 1@24,72 1@1,49 1@25,73");
}

static void one_stream_has_everything_unless_latency_is_asked_for(void)
{
    use_machine(TWO_SOCKETS);
    expect(only("0-95"), (struct wishes){0}, "48@0-95");
    expect(only("0-95"), (struct wishes){.threads = 3}, "3@0-95");
    expect(only("0-95"), (struct wishes){.hint = RESTRIDE_HINT_LATENCY}, "24@0-23,48-71");
    expect(only("20-30"), (struct wishes){.hint = RESTRIDE_HINT_LATENCY}, "7@24-30");
    expect(only("0-95"), (struct wishes){30, .hint = RESTRIDE_HINT_LATENCY}, "30@0-95");
}

static void throughput_gives_each_core_a_stream(void)
{
    use_machine(TWO_SOCKETS);
    expect(only("0-1,24,48"), (struct wishes){.hint = RESTRIDE_HINT_THROUGHPUT}, "1@0,48 1@1 1@24");
    expect(only("0-95"), (struct wishes){2, .hint = RESTRIDE_HINT_THROUGHPUT}, "1@0,48 1@24,72");
    expect(only("0-3"), (struct wishes){0, 2, RESTRIDE_HINT_THROUGHPUT}, "2@0-1 2@2-3");
}

static void uneven_counts_do_not_make_a_stream_span_sockets(void)
{
    use_machine(TWO_SOCKETS);
    expect(only("0-47"), (struct wishes){.streams = 3}, "12@0-11 24@24-47 12@12-23");
    expect(only("0-47"), (struct wishes){40, 3}, "12@0-11 16@24-39 12@12-23");
    expect(only("0-47"), (struct wishes){8, 3}, "3@0-2 3@24-26 2@3-4");
    expect(only("0-6"), (struct wishes){.streams = 3}, "3@0-2 2@3-4 2@5-6");
}

static void a_restricted_cpuset_is_kept_to(void)
{
    use_machine(TWO_SOCKETS);
    expect(only("4-7,30-31,52"), (struct wishes){.streams = 3}, "2@4-5,52 2@6-7 2@30-31");
    expect(only("5,53"), (struct wishes){.streams = 2}, "1@5 1@53");
}

static void siblings_come_after_all_cores(void)
{
    use_machine(TWO_SOCKETS);
    expect(only("0-2,48-50"), (struct wishes){.streams = 4}, "1@0 1@48 1@1 1@2");
    expect(only("0-3,48-51"), (struct wishes){6, 2}, "3@0-1,48-49 3@2-3,50-51");
    expect(only("0-95"), (struct wishes){96, 2}, "48@0-23,48-71 48@24-47,72-95");
}

static void more_streams_than_cpus_share_their_node(void)
{
    use_machine(TWO_SOCKETS);
    expect(only("0-1"), (struct wishes){.streams = 3}, "1@0-1 1@0-1 1@0-1");
    expect(only("0,24,48,72"), (struct wishes){.streams = 5}, "1@0,48 1@24,72 1@0,48 1@24,72 1@0,48");
    expect(only("0-23"), (struct wishes){2, 3}, "1@0-1 1@0-1 1@0-1");
}

static void a_quota_limits_the_threads_and_leaves_the_cores_open(void)
{
    use_machine(TWO_SOCKETS);
    const struct allowance container = {set_of("0-47"), .quota = 4};
    expect(container, (struct wishes){0}, "4@0-47");
    expect(container, (struct wishes){.streams = 2}, "2@0-23 2@24-47");
    expect(container, (struct wishes){.hint = RESTRIDE_HINT_THROUGHPUT}, "1@0-23 1@24-47 1@0-23 1@24-47");
    expect((struct allowance){set_of("0-3"), .quota = 4}, (struct wishes){.streams = 2}, "2@0-1 2@2-3");
}

static void streams_go_to_the_memory_that_they_are_bound_to(void)
{
    use_machine(TWO_SOCKETS);
    const struct allowance bound = {set_of("0-47"), set_of("1")};
    expect(bound, (struct wishes){4, 2}, "2@24-25 2@26-27");
    expect(bound, (struct wishes){.hint = RESTRIDE_HINT_LATENCY}, "24@24-47");
    expect(bound, (struct wishes){.streams = 2}, "24@0-23 24@24-47");
    expect((struct allowance){set_of("0-3"), set_of("1")}, (struct wishes){.streams = 2}, "2@0-1 2@2-3");
}

static void l3_groups_stay_whole_where_they_can(void)
{
    use_machine(CHIPLETS);
    expect(only("0-47"), (struct wishes){18, 3}, "6@0-5 6@8-13 6@16-21");
    expect(only("0-47"), (struct wishes){.streams = 3}, "16@0-15 16@16-31 16@32-47");
    expect(only("0-47"), (struct wishes){.streams = 4}, "12@0-11 12@12-23 12@24-35 12@36-47");
    expect(only("6-23"), (struct wishes){16, 2}, "8@8-15 8@16-23");
}

static void nodes_inside_a_socket_count(void)
{
    use_machine(SPLIT_SOCKET);
    expect(only("0-15"), (struct wishes){.streams = 2}, "4@0-3 4@4-7");
    expect(only("0-15"), (struct wishes){16, 2}, "8@0-7 8@8-15");
}

static void check_sound(const struct allowance *allowance, const struct wishes *wishes)
{
    struct placement placement;
    REQUIRE_OK(place_streams(&topology, allowance, wishes, &placement));
    struct cpu_set used = {0}, both = allowance->cpus;
    int threads = 0, cpus = 0;
    for (const struct place *stream = placement.streams; stream < placement.streams + placement.count; stream++) {
        REQUIRE(stream->threads >= 1 && cpu_set_count(&stream->cpus) >= 1);
        threads += stream->threads;
        cpus += cpu_set_count(&stream->cpus);
        cpu_set_add_all(&used, &stream->cpus);
    }
    memory_free(placement.streams);
    cpu_set_add_all(&both, &used);
    REQUIRE(placement.count == wishes->streams && cpu_sets_are_equal(&both, &allowance->cpus));
    REQUIRE(!wishes->threads || threads == (wishes->threads > wishes->streams ? wishes->threads : wishes->streams));
    if (threads <= cpu_set_count(&allowance->cpus) && (!wishes->threads || wishes->threads >= wishes->streams))
        REQUIRE(cpus == cpu_set_count(&used));
}

static void any_counts_get_allowed_cpus_that_are_shared_only_if_need_be(void)
{
    use_machine(TWO_SOCKETS);
    const char *const masks[] = {"7", "0-4,24-25,48-49", "0-3,24,48-51,72", "0-5,24-27,72-75"};
    for (size_t mask = 0; mask < COUNT_OF(masks); mask++) {
        const struct allowance allowance = only(masks[mask]);
        for (int streams = 1; streams <= 16; streams++)
            for (int threads = 0; threads <= 18; threads++)
                check_sound(&allowance, &(struct wishes){threads, streams});
    }
    const struct allowance all = only("0-95");
    check_sound(&all, &(struct wishes){0, MAX_THREADS});
    check_sound(&all, &(struct wishes){MAX_THREADS, 7});
}

#if HWLOC_API_VERSION >= 0x00020400
/* Twelve cores, of which the first `fast_count` are of one kind. A null `figure` leaves the ranking to the system. */
static void use_hybrid_machine(int fast_count, const char *figure, const char *fast, const char *slow)
{
    hwloc_topology_t source;
    REQUIRE(hwloc_topology_init(&source) == 0 && hwloc_topology_set_synthetic(source, "pack:1 l3:1 core:12 pu:1") == 0);
    REQUIRE(hwloc_topology_load(source) == 0);
    hwloc_bitmap_t cpus = hwloc_bitmap_alloc();
    for (int is_fast = 0; is_fast < 2; is_fast++) {
        struct hwloc_info_s info = {(char *)figure, (char *)(is_fast ? fast : slow)};
        hwloc_bitmap_zero(cpus);
        hwloc_bitmap_set_range(cpus, is_fast ? 0 : (unsigned)fast_count, is_fast ? fast_count - 1 : 11);
        REQUIRE(hwloc_cpukinds_register(source, cpus, figure ? -1 : is_fast, figure != NULL, &info, 0) == 0);
    }
    hwloc_bitmap_free(cpus);
    char *xml;
    int bytes;
    hwloc_topology_t copy;
    REQUIRE(hwloc_topology_export_xmlbuffer(source, &xml, &bytes, 0) == 0 && hwloc_topology_init(&copy) == 0);
    REQUIRE(hwloc_topology_set_xmlbuffer(copy, xml, bytes) == 0);
    topology_load(copy, &topology);
    hwloc_topology_destroy(copy);
    hwloc_free_xmlbuffer(source, xml);
    hwloc_topology_destroy(source);
}

static void efficiency_cores_serve_one_stream_only_where_it_needs_them(void)
{
    use_hybrid_machine(8, NULL, NULL, NULL);
    expect(only("0-11"), (struct wishes){0}, "8@0-7");
    expect(only("0-11"), (struct wishes){.threads = 2}, "2@0-7");
    expect(only("0-11"), (struct wishes){.threads = 10}, "10@0-11");
    expect(only("8-11"), (struct wishes){0}, "4@8-11");
    expect(only("0-11"), (struct wishes){.streams = 2}, "6@0-5 6@6-11");
    use_hybrid_machine(2, NULL, NULL, NULL);
    expect(only("0-11"), (struct wishes){0}, "12@0-11");
    use_hybrid_machine(8, "FrequencyMaxMHz", "5200", "3900");
    expect(only("0-11"), (struct wishes){0}, "8@0-7");
    use_hybrid_machine(8, "FrequencyMaxMHz", "5200", "5000");
    expect(only("0-11"), (struct wishes){0}, "12@0-11");
}
#else
static void efficiency_cores_serve_one_stream_only_where_it_needs_them(void)
{
    SKIP_UNLESS(HWLOC_API_VERSION >= 0x00020400);
}
#endif

TEST_MAIN(TEST(efficiency_cores_serve_one_stream_only_where_it_needs_them),
          TEST(each_stream_has_its_own_cores_in_one_socket),
          TEST(one_stream_has_everything_unless_latency_is_asked_for), TEST(throughput_gives_each_core_a_stream),
          TEST(uneven_counts_do_not_make_a_stream_span_sockets), TEST(a_restricted_cpuset_is_kept_to),
          TEST(siblings_come_after_all_cores), TEST(more_streams_than_cpus_share_their_node),
          TEST(a_quota_limits_the_threads_and_leaves_the_cores_open),
          TEST(streams_go_to_the_memory_that_they_are_bound_to), TEST(l3_groups_stay_whole_where_they_can),
          TEST(nodes_inside_a_socket_count), TEST(any_counts_get_allowed_cpus_that_are_shared_only_if_need_be))
