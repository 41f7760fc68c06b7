#include "import/reader.hpp"

#include "import/formats.hpp"
#include "import/match.hpp"

namespace gpupath::import {

Reader::Reader() : lines_([this](const Line& line) { take(line); }), cufile_log_(make_cufile_log_parser(pieces_)) {
  for (const auto make :
       {make_topo_matrix_parser, make_nvlink_parser, make_lspci_parser, make_lspci_tree_parser, make_xml_parser,
        make_p2p_sample_parser, make_simple_p2p_parser, make_topology_query_parser, make_nvbandwidth_parser,
        make_nccl_tests_parser, make_gdscheck_parser, make_gds_stats_parser, make_nvfs_stats_parser}) {
    parsers_.push_back(make(pieces_));
  }
}

void Reader::take(const Line& line) {
  blank_ = blank_ && line.text.empty();
  // The logs' lines are taken out first, so the other parsers never see what tears their tables.
  const bool is_json = json_.within_line() || line.raw.starts_with('"') || line.raw.starts_with('{');
  if (is_json) json_.feed(line);
  if (is_json && json_.claimed()) return;
  const std::string_view text = nccl_log_.feed(line.text, !line.open);
  if (text.empty()) return;
  if (contains(text, "[pid=")) return cufile_log_->feed(line);
  if (!is_json) json_.feed(line);
  if (json_.claimed()) return;
  for (const auto& parser : parsers_) parser->feed({.text = text, .raw = line.raw, .open = line.open});
}

std::vector<Piece> Reader::finish() {
  lines_.finish();
  json_.finish();
  cufile_log_->finish();
  for (const auto& parser : parsers_) parser->finish();
  if (nccl_log_.log()) {
    Piece piece(Format::nccl_log);
    piece.report.collective = Collective{.log = nccl_log_.log()};
    pieces_.add(std::move(piece));
  }
  if (!pieces_.empty()) return pieces_.take();
  if (json_.failure()) throw Failure(*json_.failure());
  throw unrecognised(blank_ ? "it is empty" : "nothing in it is recognised");
}

}  // namespace gpupath::import
