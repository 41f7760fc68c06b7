#pragma once
// The readers of each foreign format.

#include "import/piece.hpp"

namespace gpupath::import {

std::unique_ptr<Parser> make_topo_matrix_parser(Pieces& pieces);
std::unique_ptr<Parser> make_nvlink_parser(Pieces& pieces);
std::unique_ptr<Parser> make_lspci_parser(Pieces& pieces);
std::unique_ptr<Parser> make_lspci_tree_parser(Pieces& pieces);
std::unique_ptr<Parser> make_xml_parser(Pieces& pieces);
std::unique_ptr<Parser> make_p2p_sample_parser(Pieces& pieces);
std::unique_ptr<Parser> make_simple_p2p_parser(Pieces& pieces);
std::unique_ptr<Parser> make_topology_query_parser(Pieces& pieces);
std::unique_ptr<Parser> make_nvbandwidth_parser(Pieces& pieces);
std::unique_ptr<Parser> make_nccl_tests_parser(Pieces& pieces);
std::unique_ptr<Parser> make_gdscheck_parser(Pieces& pieces);
std::unique_ptr<Parser> make_gds_stats_parser(Pieces& pieces);
std::unique_ptr<Parser> make_nvfs_stats_parser(Pieces& pieces);
std::unique_ptr<Parser> make_cufile_log_parser(Pieces& pieces);

/// Reads nvbandwidth's, nccl-tests' or cuFile's JSON. None if the text turns out to be something else.
std::optional<Piece> read_json(Format format, std::string_view text);

}  // namespace gpupath::import
