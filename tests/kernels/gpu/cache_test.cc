#include <sys/resource.h>

#include <csignal>
#include <fstream>
#include <iterator>
#include <thread>

#include "base/disk_cache.h"
#include "base/hash.h"
#include "kernels/gpu/guarded_run.h"
#include "kernels/gpu/observed_device.h"
#include "kernels/gpu/temporary_folder.h"

namespace turnout::testing {
namespace {

namespace fs = std::filesystem;

std::string read(const fs::path& path) {
  std::ifstream file(path, std::ios::binary);
  return {std::istreambuf_iterator<char>(file), {}};
}

void write(const fs::path& path, const std::string& bytes) { std::ofstream(path, std::ios::binary) << bytes; }

TEST(DiskCache, GivesBackWhatWasStoredUnderThatKeyAlone) {
  const TemporaryFolder folder;
  const std::string value("a\0\nb", 4);
  DiskCache(folder.path() / "not" / "yet").store("key", value);
  EXPECT_EQ(DiskCache(folder.path() / "not" / "yet").find("key"), value);
  EXPECT_EQ(DiskCache(folder.path() / "not" / "yet").find("other"), std::nullopt);
  DiskCache().store("key", value);
  EXPECT_EQ(DiskCache().find("key"), std::nullopt);
}

TEST(StableHash, IsTheSameInEveryBuild) {
  // XXH3-128 of no bytes.
  EXPECT_EQ(stable_hash(""), "99aa06d3014798d86001c324468d497f");
}

TEST(DiskCache, AnyChangedOrMissingByteIsAMiss) {
  const TemporaryFolder folder;
  const DiskCache cache(folder.path());
  cache.store("key", "value");
  const fs::path file = folder.files().at(0);
  const std::string whole = read(file);
  // The format's version is one of these bytes.
  for (size_t i = 0; i < whole.size(); ++i) {
    std::string changed = whole;
    ++changed[i];
    write(file, changed);
    EXPECT_EQ(cache.find("key"), std::nullopt) << "byte " << i;
    write(file, whole.substr(0, i));
    EXPECT_EQ(cache.find("key"), std::nullopt) << "cut at " << i;
  }
  cache.store("key", "mended");
  EXPECT_EQ(cache.find("key"), "mended");
}

TEST(DiskCache, DropsWhatWasUsedLongestAgoAndNoFileOfTheUser) {
  const TemporaryFolder folder;
  const DiskCache cache(folder.path(), 2500);
  const std::string value(1000, 'x');
  write(folder.path() / "notes.txt", value + value + value);
  cache.store("first", value);
  cache.store("second", value);
  for (const fs::path& file : folder.files())
    fs::last_write_time(file, fs::last_write_time(file) - std::chrono::hours(1));
  ASSERT_EQ(cache.find("first"), value);
  cache.store("third", value);
  EXPECT_EQ(cache.find("second"), std::nullopt);
  EXPECT_EQ(cache.find("first"), value);
  EXPECT_EQ(cache.find("third"), value);
  EXPECT_TRUE(fs::exists(folder.path() / "notes.txt"));
}

TEST(DiskCache, AReaderNeverSeesHalfOfAWrite) {
  const TemporaryFolder folder;
  const auto value_of = [](char letter) { return std::string(100000, letter); };
  DiskCache(folder.path()).store("key", value_of('a'));
  std::vector<std::jthread> users;
  for (const char letter : {'a', 'b', 'c'}) {
    users.emplace_back([&, letter] {
      const DiskCache cache(folder.path());
      for (int round = 0; round < 50; ++round) {
        cache.store("key", value_of(letter));
        const std::string found = cache.find("key").value_or("missing");
        ASSERT_TRUE(found == value_of(found[0]));
      }
    });
  }
  users.clear();
  EXPECT_EQ(folder.files().size(), 1);
}

TEST(DiskCache, AnEntryThatCannotFitPushesNoneOut) {
  const TemporaryFolder folder;
  const DiskCache cache(folder.path(), 1000);
  cache.store("small", "value");
  cache.store("large", std::string(1000, 'x'));
  EXPECT_EQ(cache.find("small"), "value");
  EXPECT_EQ(folder.files().size(), 1);
}

TEST(DiskCache, AFullDiskLeavesTheOldEntryAndNoDraft) {
  const TemporaryFolder folder;
  const DiskCache cache(folder.path());
  cache.store("key", "old");
  // A limit on the size of files cuts a write short and fails the next, as a full disk does.
  rlimit before = {};
  ASSERT_EQ(getrlimit(RLIMIT_FSIZE, &before), 0);
  const rlimit full = {500, before.rlim_max};
  const auto handler = std::signal(SIGXFSZ, SIG_IGN);
  ASSERT_EQ(setrlimit(RLIMIT_FSIZE, &full), 0);
  cache.store("key", std::string(1000, 'x'));
  setrlimit(RLIMIT_FSIZE, &before);
  std::signal(SIGXFSZ, handler);
  EXPECT_EQ(cache.find("key"), "old");
  EXPECT_EQ(folder.files().size(), 1);
}

class ProgramCache : public OnDevice {
 protected:
  /// Runs one kernel as a new process would, and says how it came by it.
  static std::string run_with(const fs::path& cache, const std::string& driver_version = "") {
    ObservedContext observed;
    observed.driver.version = driver_version;
    gpu::GpuDevice device(observed.context, {.cache = DiskCache(cache)});
    Builder sample;
    sample.output(sample.op("Neg", {sample.input(Shape{300})}));
    for (int run = 0; run < 2; ++run) EXPECT_EQ(GuardedRun{device}.difference(sample), "");
    EXPECT_EQ(observed.driver.compiles + observed.driver.loads, 1);
    return observed.driver.loads == 1 ? "loaded" : "compiled";
  }

  TemporaryFolder folder_;
};

TEST_F(ProgramCache, ServesTheSameDriverUntilTheEntryIsDamaged) {
  EXPECT_EQ(run_with(folder_.path()), "compiled");
  EXPECT_EQ(run_with(folder_.path()), "loaded");
  const fs::path file = folder_.files().at(0);
  fs::resize_file(file, fs::file_size(file) - 1);
  EXPECT_EQ(run_with(folder_.path()), "compiled");
  EXPECT_EQ(run_with(folder_.path()), "loaded");
  EXPECT_EQ(run_with(folder_.path(), "newer"), "compiled");
}

TEST_F(ProgramCache, AFolderThatCannotBeWrittenCostsOnlyACompile) {
  // Permissions would not stop root, but a file in a folder's place stops everyone.
  write(folder_.path() / "file", "");
  EXPECT_EQ(run_with(folder_.path() / "file" / "cache"), "compiled");
  fs::create_directory(folder_.path() / "read-only");
  fs::permissions(folder_.path() / "read-only", fs::perms::owner_read | fs::perms::owner_exec);
  EXPECT_EQ(run_with(folder_.path() / "read-only"), "compiled");
}

}  // namespace
}  // namespace turnout::testing
