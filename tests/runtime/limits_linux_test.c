/* The budget of a model that has none of its own, on made-up machines. */
#include "base/default_budget.h"
#include "base/memory.h"
#include "tests/support/loaded_model.h"
#include "tests/support/suite.h"
#include "tests/support/temp_folder.h"

enum { MIB = 1 << 20 };

static const char *const square = "input %x : float32[n, 1]; %t = Transpose(%x); %y = Sub(%x, %t); output %y";

static void the_cgroup_with_the_least_left_counts(void)
{
    REQUIRE(read_system_memory(temp_path("none")).cgroup.available == INT64_MAX);
    REQUIRE(read_system_memory(temp_path("none")).machine.available == INT64_MAX);
    temp_text("v2/proc/self/cgroup", "0::/pod/box\n");
    temp_text("v2/sys/fs/cgroup/pod/box/memory.max", "max\n");
    REQUIRE(read_system_memory(temp_path("v2")).cgroup.available == INT64_MAX);
    temp_text("v2/sys/fs/cgroup/pod/box/memory.max", "5000\n");
    temp_text("v2/sys/fs/cgroup/pod/box/memory.current", "1000\n");
    REQUIRE(read_system_memory(temp_path("v2")).cgroup.available == 4000);
    temp_text("v2/sys/fs/cgroup/pod/memory.max", "9000\n");
    temp_text("v2/sys/fs/cgroup/pod/memory.current", "8000\n");
    temp_text("v2/sys/fs/cgroup/pod/memory.stat", "anon 7000\nfile 999\ninactive_file 300\nactive_file 20\n");
    const struct memory_limit pod = read_system_memory(temp_path("v2")).cgroup;
    REQUIRE(pod.bytes == 9000 && pod.available == 1320);

    temp_text("v1/proc/self/cgroup", "5:cpu:/other\n4:memory:/hidden/box\n0::/\n");
    temp_text("v1/sys/fs/cgroup/memory/memory.limit_in_bytes", "9223372036854771712\n");
    REQUIRE(read_system_memory(temp_path("v1")).cgroup.available == INT64_MAX);
    temp_text("v1/sys/fs/cgroup/memory/memory.limit_in_bytes", "7000\n");
    temp_text("v1/sys/fs/cgroup/memory/memory.usage_in_bytes", "7000\n");
    temp_text("v1/sys/fs/cgroup/memory/memory.stat",
              "inactive_file 1\ntotal_inactive_file 600\ntotal_active_file 50\n");
    REQUIRE(read_system_memory(temp_path("v1")).cgroup.available == 650);
}

/* It has 1 GiB, of which the host has touched `touched_mib` and nobody uses `available_mib`. */
static void set_machine(int available_mib, int swap_mib, int touched_mib)
{
    char text[200];
    (void)snprintf(text, sizeof text, "MemTotal: 1048576 kB\nMemFree: 1 kB\nMemAvailable: %d kB\nSwapFree: %d kB\n",
                   available_mib << 10, swap_mib << 10);
    temp_text("machine/proc/meminfo", text);
    (void)snprintf(text, sizeof text, "VmData:\t9999999 kB\nRssAnon:\t%d kB\n", touched_mib << 10);
    temp_text("machine/proc/self/status", text);
    default_budget_set_root(temp_path("machine"));
}

static bool may_allocate(size_t mib)
{
    void *memory = memory_aligned(mib * MIB);
    memory_free(memory);
    return memory != NULL;
}

static void most_of_what_is_left_may_be_taken(void)
{
    set_machine(1000, 0, 0);
    REQUIRE(may_allocate(900) && !may_allocate(1000));
    set_machine(100, 0, 0);
    REQUIRE(may_allocate(80) && !may_allocate(100));
    set_machine(100, 5000, 0);
    REQUIRE(may_allocate(900) && !may_allocate(1024));
    set_machine(0, 0, 0);
    REQUIRE(may_allocate(8) && !may_allocate(20));
}

static void pages_count_once_whether_touched_or_not(void)
{
    set_machine(500, 0, 400);
    void *first = memory_aligned((size_t)300 * MIB);
    REQUIRE(first && may_allocate(120) && !may_allocate(200));
    set_machine(200, 0, 700);
    REQUIRE(may_allocate(120) && !may_allocate(200));
    memory_free(first);
}

static restride_status prepare_mib(struct loaded_model *loaded, int64_t root_of_mib)
{
    feed(loaded, &(restride_shape){2, {512 * root_of_mib, 1}});
    return restride_request_prepare(loaded->request);
}

static void models_share_it_and_refund_it(void)
{
    set_machine(200, 0, 0);
    const int64_t held = default_budget_held();
    struct loaded_model first = load_text(square, NULL), second = load_text(square, NULL);
    REQUIRE_OK(prepare_mib(&first, 10));
    REQUIRE(prepare_mib(&second, 10) == RESTRIDE_LIMIT_EXCEEDED);
    REQUIRE_ERROR(prepare_mib(&second, 10), "default memory budget: the machine's memory of 1073741824 bytes");
    REQUIRE_ERROR(restride_tensor_allocate(&(restride_tensor){RESTRIDE_UINT8, {2, {100, MIB}}}), "memory budget");
    unload(&first);
    REQUIRE_OK(prepare_mib(&second, 10));
    char *text;
    REQUIRE_OK(restride_request_report(second.request, RESTRIDE_REPORT_HTML, &text));
    restride_text_free(text);
    unload(&second);
    REQUIRE(default_budget_held() == held);
}

static void small_models_count_about_their_size(void)
{
    set_machine(100, 0, 0);
    struct loaded_model models[8];
    for (size_t i = 0; i < COUNT_OF(models); i++)
        models[i] =
            load_text("input %x : float32[1, 512]; %w = Expand(0.5, [512, 512]); %y = MatMul(%x, %w); output %y", NULL);
    REQUIRE(may_allocate(20));
    for (size_t i = 0; i < COUNT_OF(models); i++)
        unload(&models[i]);
}

static void a_budget_of_its_own_lifts_it(void)
{
    set_machine(50, 0, 0);
    struct loaded_model loaded = load_text(square, &(restride_options){.memory_budget = SIZE_MAX});
    REQUIRE_OK(prepare_mib(&loaded, 10));
    unload(&loaded);
}

static void a_tensor_between_stages_counts_about_its_size(void)
{
    set_machine(200, 0, 0);
    struct block_pool pool = {0};
    struct block *first, *second;
    REQUIRE_OK(block_take(&pool, (size_t)65 * MIB, &first));
    REQUIRE_OK(block_take(&pool, (size_t)65 * MIB, &second));
    block_release(&pool, first);
    block_release(&pool, second);
    REQUIRE_OK(block_take(&pool, (size_t)150 * MIB, &first));
    block_release(&pool, first);
    block_pool_free(&pool);
    REQUIRE(pool.bytes == 0);
}

static void the_tightest_cgroup_quota_counts(void)
{
    REQUIRE(cpu_quota(temp_path("none")) == 0);
    temp_text("v2/proc/self/cgroup", "0::/pod/box\n");
    temp_text("v2/sys/fs/cgroup/pod/box/cpu.max", "max 100000\n");
    REQUIRE(cpu_quota(temp_path("v2")) == 0);
    temp_text("v2/sys/fs/cgroup/pod/cpu.max", "250000 100000\n");
    temp_text("v2/sys/fs/cgroup/cpu.max", "800000 100000\n");
    REQUIRE(cpu_quota(temp_path("v2")) == 3);

    temp_text("v1/proc/self/cgroup", "5:cpuset:/other\n4:cpu,cpuacct:/hidden/box\n0::/\n");
    temp_text("v1/sys/fs/cgroup/cpu/cpu.cfs_period_us", "50000\n");
    temp_text("v1/sys/fs/cgroup/cpu/cpu.cfs_quota_us", "-1\n");
    REQUIRE(cpu_quota(temp_path("v1")) == 0);
    temp_text("v1/sys/fs/cgroup/cpu/cpu.cfs_quota_us", "200000\n");
    REQUIRE(cpu_quota(temp_path("v1")) == 4);
}

TEST_MAIN(TEST(the_tightest_cgroup_quota_counts), TEST(the_cgroup_with_the_least_left_counts),
          TEST(most_of_what_is_left_may_be_taken), TEST(pages_count_once_whether_touched_or_not),
          TEST(models_share_it_and_refund_it), TEST(small_models_count_about_their_size),
          TEST(a_budget_of_its_own_lifts_it), TEST(a_tensor_between_stages_counts_about_its_size))
