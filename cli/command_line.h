// Reads the words of the faux command, for the program and for Python alike.

#ifndef FAUX_CLI_COMMAND_LINE_H_
#define FAUX_CLI_COMMAND_LINE_H_

#include <functional>
#include <optional>
#include <string>

#include "cli/commands.h"

namespace faux::internal {

class CommandLine {
 public:
  // `words` lack the program's name. Wrong usage is reported by Execute.
  explicit CommandLine(Words words);
  CommandLine(const CommandLine&) = delete;
  CommandLine& operator=(const CommandLine&) = delete;

  // Empty if the words name no command to run.
  const std::string& name() const { return name_; }
  // The modules that Python must import first.
  const Words& imports() const { return imports_; }
  const RunFlags& run_flags() const { return run_; }
  const CalibrateFlags& calibrate_flags() const { return calibrate_; }

  // Does all but `run` and `calibrate`, reports any error, and returns the exit
  // status.
  int Execute() const;

 private:
  std::string name_;
  Words imports_;
  AuditFlags audit_;
  CalibrateFlags calibrate_;
  DeriveFlags derive_;
  InferFlags infer_;
  ReplayFlags replay_;
  RunFlags run_;
  std::string operand_;
  std::function<int()> action_;
};

}  // namespace faux::internal

#endif  // FAUX_CLI_COMMAND_LINE_H_
