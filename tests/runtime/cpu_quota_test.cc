#include "runtime/cpu/cpu_quota.h"

#include <sched.h>

#include "runtime/cpu/thread_pool.h"
#include "tests/runtime/scratch_folder.h"

namespace plait::runtime {
namespace {

class CpuQuota : public ScratchFolder {
 protected:
  int quota() const { return cpu_quota(root()).value_or(0); }
};

TEST_F(CpuQuota, IsTheLeastOfTheNestedGroupsRoundedUp) {
  EXPECT_EQ(quota(), 0);
  put("proc/self/mountinfo", "broken\n30 20 0:26 / /sys/c\\040g rw shared:4 - cgroup2 cgroup2 rw\n");
  put("proc/self/cgroup", "0::/outer/a:b\n");
  put("sys/c g/other/cpu.max", "100000 100000\n");
  put("sys/c g/outer/a:b/cpu.max", "max 100000\n");
  EXPECT_EQ(quota(), 0);
  put("sys/c g/outer/a:b/cpu.max", "800000 100000\n");
  EXPECT_EQ(quota(), 8);
  put("sys/c g/outer/cpu.max", "250000 100000\n");
  EXPECT_EQ(quota(), 3);
  put("sys/c g/cpu.max", "1000 100000\n");
  EXPECT_EQ(quota(), 1);
  put("sys/c g/cpu.max", "1000 0\n");
  EXPECT_EQ(quota(), 3);
}

TEST_F(CpuQuota, ReadsVersionOneWhereAContainerSeesPartOfTheTree) {
  put("proc/self/mountinfo",
      "31 20 0:27 / /set rw - cgroup cgroup rw,cpuset\n"
      "32 20 0:28 /box /cpu rw - cgroup cgroup rw,cpu,cpuacct\n");
  put("proc/self/cgroup", "3:cpuset:/box/wrong\n2:cpu,cpuacct:/box/job\n0::/\n");
  const auto limit = [&](const std::string& group, const std::string& microseconds) {
    put(group + "/cpu.cfs_quota_us", microseconds);
    put(group + "/cpu.cfs_period_us", "50000");
  };
  limit("set", "50000");
  limit("cpu/wrong", "50000");
  limit("cpu", "200000");
  limit("cpu/job", "-1");
  EXPECT_EQ(quota(), 4);
  limit("cpu/job", "100000");
  EXPECT_EQ(quota(), 2);
}

TEST(AvailableCpus, FollowTheAffinityMask) {
  cpu_set_t before;
  ASSERT_EQ(sched_getaffinity(0, sizeof(before), &before), 0);
  cpu_set_t one{};
  CPU_SET(sched_getcpu(), &one);
  ASSERT_EQ(sched_setaffinity(0, sizeof(one), &one), 0);
  EXPECT_EQ(available_cpus(), 1);
  sched_setaffinity(0, sizeof(before), &before);
}

}  // namespace
}  // namespace plait::runtime
