#include "cli/destination.hpp"
#include "model/report.hpp"

namespace gpupath::cli {
namespace {

class Schema : public Command {
  void describe(Usage& usage) override {
    usage.summary = "Print the JSON Schema of a report";
    usage.examples = {"gpupath schema --output report.schema.json"};
    destination_.describe(usage);
  }

  Exit run() override {
    destination_.write(report_json_schema());
    return Exit::pass;
  }

  Destination destination_;
};

}  // namespace

std::unique_ptr<Command> make_schema() { return std::make_unique<Schema>(); }

}  // namespace gpupath::cli
