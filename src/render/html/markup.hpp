#pragma once
// The page's parts. Text reaches the page only through escape().

#include <string>
#include <string_view>
#include <vector>

#include "model/report.hpp"
#include "render/terminal.hpp"

namespace gpupath::render::page {

std::string escape(std::string_view text);
/// A titled part of the page; empty where `body` is. `body` is markup.
std::string section(std::string_view title, const std::string& body);
/// The first row holds the titles. Columns from `first_number` on are set flush right.
std::string table(const std::vector<Row>& rows, std::size_t first_number = 1);
/// A word with a shape beside it, so that it does not rest on colour: "fault", "warn", "ok", ...
std::string badge(std::string_view word);
std::string svg(double width, double height, std::string_view description, const std::string& body);
std::string svg_text(double x, double y, std::string_view text, std::string_view classes = "mid");

extern const std::string_view style;

// The sections.
std::string losses(const Report& report);
std::string topology(const Report& report);
std::string expectations(const Report& report);
std::string heat_maps(const Report& report, Kind kind);
std::string pair_maps(const Report& report);
std::string allreduce_curves(const Report& report);
std::string requests_by_path(const Report& report);
std::string fleet(const Report& report);

}  // namespace gpupath::render::page
