// The commands of faux, each with its flags. A command returns the exit status,
// and throws c10::Error for input that it cannot use.

#ifndef FAUX_CLI_COMMANDS_H_
#define FAUX_CLI_COMMANDS_H_

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace faux::internal {

using Words = std::vector<std::string>;

struct AuditFlags {
  Words libraries;
  Words examples;
  Words namespaces;
  bool aten = false;
  std::string op;
  std::optional<std::string> subject;
  std::string device = "cpu";
  Words expected;
  bool update_expected = false;
  Words pin;
  Words pin_values;
  std::string accepts_invalid = "finding";
  bool strict = false;
  bool no_contracts = false;
  bool no_gradients = false;
  bool show_output = false;
  int64_t seed = 0;
  double timeout = 60;
  std::optional<std::string> json;
  std::optional<std::string> junit;
  bool verbose = false;
};

struct DeriveFlags {
  Words libraries;
  Words examples;
  std::string device = "cpu";
  std::string output;
  std::optional<double> seconds;
};

struct InferFlags {
  std::string file;
  Words inputs;
  std::optional<std::string> device;
  std::optional<std::string> gpu;
  bool backward = false;
  bool check = false;
  bool profile = false;
  std::optional<std::string> html;
  bool json = false;
  std::string model;
  Words libraries;
};

struct ReplayFlags {
  Words traces;
  bool exact = false;
  bool strict = false;
  std::string op;
  int64_t show = 3;
};

// Python carries this command out.
struct RunFlags {
  // The script, and then its arguments.
  Words script;
  bool is_module = false;
  std::string gpu = "h100";
  std::optional<int64_t> ranks;
  std::optional<int64_t> rank;
  std::optional<int64_t> steps;
  std::optional<double> seconds;
  std::optional<std::string> setup;
  bool verbose = false;
  bool eager = false;
  Words assume;
  std::optional<std::string> largest;
  bool network = false;
  Words writable;
  std::optional<std::string> json;
  std::optional<std::string> html;
  std::optional<std::string> snapshot;
  std::optional<std::string> trace;
  std::optional<std::string> calibration;
  std::optional<double> link_speed;
  std::optional<double> network_speed;
};

// And this one.
struct CalibrateFlags {
  std::string output;
  std::optional<std::string> gpu;
};

int AuditOperators(AuditFlags flags);
int DeriveKernels(const DeriveFlags& flags);
int InferGraph(const InferFlags& flags);
int ShowReport(const std::string& path);
int ListOperators(const std::string& text);
int ReplayTraces(const ReplayFlags& flags);

}  // namespace faux::internal

#endif  // FAUX_CLI_COMMANDS_H_
