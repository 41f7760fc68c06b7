#include "model/report.hpp"

#include <gtest/gtest.h>

#include <random>

namespace gpupath {
namespace {

std::string complaint_about(std::string_view text) {
  try {
    report_from_json(text);
  } catch (const Failure& failure) {
    EXPECT_EQ(failure.status(), Exit::bad_input);
    return failure.what();
  }
  return "accepted";
}

}  // namespace

TEST(ReportJson, KeepsValuesAndTheReasonsForMissingOnes) {
  std::mt19937_64 random(2);
  Report report;
  report.machine.hostname = "a \"name\"\nwith µ";
  for (int i = 0; i < 50; ++i) {
    Measurement m{.from = "host", .to = gpu_endpoint(i), .bytes = std::uint64_t{random()}};
    m.bytes_per_second = std::exp(std::uniform_real_distribution(-30.0, 30.0)(random));
    if (random() % 2 == 0) m.verified = Unknown{static_cast<Why>(random() % 7), std::to_string(i)};
    report.measurements.push_back(m);
  }
  const Report back = report_from_json(report_to_json(report));
  EXPECT_EQ(*back.machine.hostname, *report.machine.hostname);
  for (std::size_t i = 0; i < 50; ++i) {
    const Measurement& before = report.measurements[i];
    const Measurement& after = back.measurements.at(i);
    EXPECT_EQ(*after.bytes, *before.bytes);
    EXPECT_EQ(*after.bytes_per_second, *before.bytes_per_second);
    EXPECT_EQ(after.verified.unknown().why, before.verified.unknown().why);
    EXPECT_EQ(after.verified.unknown().detail, before.verified.unknown().detail);
  }
}

TEST(ReportJson, IgnoresKeysOfLaterReleases) {
  EXPECT_EQ(
      report_from_json(R"({"schema": 1, "later": [1], "machine": {"gpus": [{"index": 3}]}})").machine.gpus[0].index, 3);
}

TEST(ReportJson, NamesWhatIsWrong) {
  const auto says = [](std::string_view text, std::string_view words) {
    return complaint_about(text).find(words) != std::string::npos;
  };
  EXPECT_TRUE(says(R"({"schema": 1)", "not valid JSON"));
  EXPECT_TRUE(says("{}", "not a gpupath report"));
  EXPECT_TRUE(says(R"({"schema": 99})", "schema 99"));
  EXPECT_TRUE(says(R"({"schema": 1, "machine": {"gpus": [{"index": "x"}]}})", "/machine/gpus/0/index"));
  EXPECT_TRUE(says(R"({"schema": 1, "machine": {"gpus": [{"index": 4294967296}]}})", "in range"));
  EXPECT_TRUE(says(R"({"schema": 1, "machine": {"pairs": [{"a": 0, "b": 1}]}})", "/machine/pairs"));
  EXPECT_TRUE(says(R"({"schema": 1, "verdict": "fine"})", "'fine'"));
  EXPECT_NE(complaint_about(std::string(100'000, '[')), "accepted");
}

TEST(Timing, UsesTheNearestRankForP99) {
  std::vector<double> samples;
  for (int i = 200; i >= 1; --i) samples.push_back(i);
  const Timing timing = summarise(samples);
  EXPECT_EQ(*timing.first, 200);
  EXPECT_EQ(*timing.min, 1);
  EXPECT_EQ(*timing.median, 100.5);
  EXPECT_EQ(*timing.p99, 198);
}

}  // namespace gpupath
