#include "engine/memory_plan.h"

#include <gtest/gtest.h>

#include "support/builder.h"

namespace turnout::testing {
namespace {

TEST(MemoryPlan, AChainNeedsTwoBuffers) {
  std::vector<Lifetime> chain(50);
  for (int step = 0; step < 50; ++step) chain[step] = {1024, step, step + 1};
  EXPECT_EQ(plan_memory(chain).total_bytes, 2048);
}

TEST(MemoryPlan, LiveBuffersNeverOverlap) {
  Builder random(1);
  std::vector<Lifetime> lives(400);
  for (int i = 0; i < 400; ++i) lives[i] = {random.size(5000), i / 2, i / 2 + static_cast<int>(random.size(30))};
  const MemoryPlan plan = plan_memory(lives);
  for (size_t i = 0; i < lives.size(); ++i) {
    ASSERT_EQ(plan.offsets[i] % 64, 0);
    ASSERT_LE(plan.offsets[i] + lives[i].bytes, plan.total_bytes);
    for (size_t j = i + 1; j < lives.size() && lives[j].first_step <= lives[i].last_step; ++j) {
      ASSERT_TRUE(plan.offsets[i] + lives[i].bytes <= plan.offsets[j] ||
                  plan.offsets[j] + lives[j].bytes <= plan.offsets[i]);
    }
  }
}

}  // namespace
}  // namespace turnout::testing
