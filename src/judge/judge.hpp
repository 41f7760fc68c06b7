#pragma once

#include "model/report.hpp"

namespace gpupath::judge {

/// Works out the expected ranges, the analysis, the findings and the verdict from the report's facts and measurements.
/// Whatever an earlier judging left is replaced.
void judge(Report& report);

Verdict verdict_of(const Findings& findings);

// The areas beyond links and peers. Each sets its own measurements' expected ranges, and adds its paths and findings.
void judge_storage(Report& report);
void judge_collective(Report& report);
void judge_capture(Report& report);

}  // namespace gpupath::judge
