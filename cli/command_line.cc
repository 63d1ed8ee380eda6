#include "cli/command_line.h"

#include <iostream>
#include <sstream>
#include <utility>

#include "CLI/CLI.hpp"
#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "base/check.h"
#include "base/errors.h"
#include "base/printable.h"
#include "base/version.h"

namespace faux::internal {
namespace {

// Or a forgotten value would swallow the next flag.
std::string CheckValue(const std::string& value) {
  const bool is_flag = value.starts_with("-") && value != "-";
  return value.empty() || is_flag ? "it needs a value, not '" + value + "'"
                                  : "";
}

// CLI11 would read 010 as eight, and true as 1.
std::string MakeDecimal(std::string& value) {
  int64_t count = 0;
  if (!absl::SimpleAtoi(value, &count) || count < 0)
    return "it takes a count, not '" + value + "'";
  value = std::to_string(count);
  return "";
}

std::string RefuseAllButPositive(const std::string& value) {
  double number = 0;
  return absl::SimpleAtod(value, &number) && number > 0
             ? ""
             : "it takes a positive number, not '" + value + "'";
}

template <typename T>
CLI::Option* Add(CLI::App& command, const char* name, const char* placeholder,
                 T& value, const char* help) {
  CLI::Option* option = nullptr;
  if constexpr (std::is_same_v<T, Words>) {
    // Bound to a list, CLI11 would split a value such as [a,b].
    option =
        command
            .add_option_function<std::string>(
                name,
                [&value](const std::string& word) { value.push_back(word); },
                help)
            ->trigger_on_parse();
  } else {
    option = command.add_option(name, value, help)->take_last();
  }
  if constexpr (std::is_same_v<T, int64_t> ||
                std::is_same_v<T, std::optional<int64_t>>)
    option->transform(CLI::Validator(MakeDecimal, ""));
  return option->option_text(placeholder)->check(CheckValue);
}

void Declare(CLI::App& command, InferFlags& flags) {
  command.add_option("MODEL.pt2", flags.file, "What torch.export.save wrote")
      ->required();
  Add(command, "--input", "NAME=SIZES", flags.inputs,
      R"(Fix or name sizes, or set a dtype: x=4x128, x=batchx128, "x=[4, 128]", x=4x128:fp16)");
  Add(command, "--device", "cpu|cuda", flags.device,
      "Take this device in place of the graph's");
  Add(command, "--gpu", "NAME", flags.gpu,
      "The GPU that cuda stands for (h100)");
  command.add_flag("--backward", flags.backward, "Add the gradients");
  command.add_flag("--check", flags.check,
                   "Compare with the metadata in the file");
  command.add_flag("--profile", flags.profile,
                   "Print whether it fits, its memory and its FLOPs");
  Add(command, "--html", "FILE", flags.html,
      "Profile, and also write a page with the timeline");
  command.add_flag("--json", flags.json, "Print JSON");
  Add(command, "--model", "NAME", flags.model,
      "Choose among the graphs of a package");
  Add(command, "--load", "LIBRARY.so", flags.libraries,
      "A C++ library of operators and their Meta kernels");
}

void Declare(CLI::App& command, AuditFlags& flags) {
  command.add_option("LIBRARY.so", flags.libraries,
                     "Audit the operators that it defines");
  Add(command, "--examples", "FILE", flags.examples,
      "Calls, one on a line; other operators get a guessed one");
  Add(command, "--namespace", "NAME", flags.namespaces,
      "Audit each operator of that namespace");
  command.add_flag("--aten", flags.aten, "Audit LibTorch's own Meta kernels");
  Add(command, "--op", "TEXT", flags.op,
      "Only operators whose name contains TEXT");
  Add(command, "--subject", "faux|symbolic|meta", flags.subject,
      "What FakeMode answers, the same on symbolic sizes, or the Meta kernel "
      "alone");
  Add(command, "--device", "cpu|cuda", flags.device,
      "For the examples' tensors that name none (cpu)")
      ->check(CLI::IsMember({"cpu", "cuda"}));
  Add(command, "--expected", "FILE", flags.expected,
      "Known findings, as `OP FIELD: REASON`; each must occur");
  command.add_flag("--update-expected", flags.update_expected,
                   "Make that file list what this run finds");
  Add(command, "--pin", "[OP:]ARG", flags.pin, "Do not vary that argument");
  Add(command, "--pin-values", "[OP:]ARG", flags.pin_values,
      "Keep its values and sizes");
  Add(command, "--accepts-invalid", "finding|note", flags.accepts_invalid,
      "For a fake kernel that accepts what the real one rejects")
      ->check(CLI::IsMember({"finding", "note"}));
  command.add_flag("--strict", flags.strict, "Make each warning an error");
  command.add_flag("--no-contracts", flags.no_contracts,
                   "Check only the fake kernel");
  command.add_flag("--no-gradients", flags.no_gradients,
                   "Leave out finite differences");
  command.add_flag("--show-output", flags.show_output,
                   "Pass what kernels print to standard error");
  Add(command, "--seed", "N", flags.seed,
      "Chooses values and combinations (0)");
  Add(command, "--timeout", "SECONDS", flags.timeout,
      "A call that takes longer has hung (60)")
      ->check(RefuseAllButPositive);
  Add(command, "--json", "FILE", flags.json,
      "Also write the results there; - is standard output");
  Add(command, "--junit", "FILE", flags.junit, "The same, as JUnit XML");
  command.add_flag("--verbose", flags.verbose,
                   "Also print notes, and what was skipped");
}

void Declare(CLI::App& command, DeriveFlags& flags) {
  command.add_option("LIBRARY.so", flags.libraries, "It defines the operators");
  Add(command, "--examples", "FILE", flags.examples, "Calls, one on a line")
      ->required();
  Add(command, "--output", "FILE", flags.output, "The Python module to write")
      ->required();
  Add(command, "--device", "cpu|cuda", flags.device,
      "For the examples' tensors that name none (cpu)")
      ->check(CLI::IsMember({"cpu", "cuda"}));
  Add(command, "--seconds", "N", flags.seconds,
      "The limit for each operator (60)")
      ->check(RefuseAllButPositive);
}

void Declare(CLI::App& command, ReplayFlags& flags) {
  command.add_option("TRACE", flags.traces, "What CrossRefMode has recorded")
      ->required();
  command.add_flag("--exact", flags.exact,
                   "Also compare all strides, storage sizes and error types");
  command.add_flag("--strict", flags.strict,
                   "Count an unsupported call as a finding");
  Add(command, "--op", "TEXT", flags.op,
      "Only operators whose name contains TEXT");
  Add(command, "--show", "N", flags.show,
      "Findings to print for each operator and field (3)");
}

void Declare(CLI::App& command, RunFlags& flags) {
  command.prefix_command()->usage("Usage: faux run [OPTIONS] SCRIPT [ARGS]");
  command.footer(
      "SCRIPT may be a command that is written in Python, such as torchrun. It "
      "changes no file, and has no network. The status is 0 if the job fits, 1 "
      "if it does not, and 2 if Faux cannot tell.");
  Add(command, "--gpu", "NAME", flags.gpu,
      "Such as h100, h200, a100-80gb, l4 or rtx4090 (h100). Several, with "
      "commas between, give a table");
  Add(command, "--ranks", "N", flags.ranks,
      "The number of GPUs, as if torchrun had started the script")
      ->check(RefuseAllButPositive);
  Add(command, "--rank", "N", flags.rank,
      "The one to run; by default 0, and the stages of its pipeline");
  Add(command, "--steps", "N", flags.steps, "Stop after so many training steps")
      ->check(RefuseAllButPositive);
  Add(command, "--seconds", "N", flags.seconds,
      "Stop after so many seconds of steps (20, unless there is --steps)")
      ->check(RefuseAllButPositive);
  Add(command, "--setup", "FILE", flags.setup,
      "A Python file that runs first, as for stand-ins");
  command.add_flag("--eager", flags.eager,
                   "Ignore torch.compile, for a quick answer");
  command.add_flag("-v,--verbose", flags.verbose, "Print the whole report");
  Add(command, "--assume", "FILE:LINE=VALUE", flags.assume,
      "What to assume for an unknown value there");
  command
      .add_option("--largest", flags.largest,
                  "Search the script's argument, as in --largest=--batch")
      ->option_text("ARGUMENT")
      ->take_last();
  command.add_flag("--network", flags.network,
                   "Allow connections, and keep the hubs' downloads");
  Add(command, "--writable", "DIR", flags.writable, "Let writes there through");
  Add(command, "--json", "FILE", flags.json, "Also write the report as JSON");
  Add(command, "--html", "FILE", flags.html, "Also write it as a page");
  Add(command, "--snapshot", "FILE", flags.snapshot,
      "For PyTorch's memory viewer");
  Add(command, "--trace", "FILE", flags.trace, "The last step, for Perfetto");
  Add(command, "--calibration", "FILE", flags.calibration,
      "Times of kernels, from faux calibrate");
  Add(command, "--link-speed", "GB/S", flags.link_speed,
      "Between the GPUs of a machine, in one direction")
      ->check(RefuseAllButPositive);
  Add(command, "--network-speed", "GB/S", flags.network_speed,
      "From each GPU to other machines (50)")
      ->check(RefuseAllButPositive);
  command.add_flag("-m", flags.is_module, "The script is the name of a module");
}

void Declare(CLI::App& command, CalibrateFlags& flags) {
  Add(command, "--output", "FILE", flags.output,
      "The file for faux run --calibration")
      ->required();
  Add(command, "--gpu", "NAME", flags.gpu,
      "The model that this GPU is, or is most like");
}

Words ScriptOf(const CLI::App& run) {
  Words words = run.remaining();
  const bool marked = !words.empty() && words.front() == "--";
  if (marked) words.erase(words.begin());
  if (words.empty()) throw CLI::RequiredError("SCRIPT");
  if (!marked && words.front().starts_with("-"))
    throw CLI::ExtrasError({words.front()});
  return words;
}

}  // namespace

CommandLine::CommandLine(Words words) {
  CLI::App app("Fake tensors for PyTorch: shapes, audits and dry runs.",
               "faux");
  app.footer(
      "Exit status: 0 clean, 1 findings, 2 wrong usage or unreadable input.");
  app.set_version_flag("--version", std::string("faux ") + kVersion);
  app.require_subcommand(0, 1);
  app.option_defaults()->disable_flag_override();
  const auto add_imports = [&](CLI::App& command) {
    Add(command, "--import", "MODULE", imports_,
        "A module that defines operators or their fake kernels; it needs "
        "Python");
  };
  add_imports(app);
  const auto add = [&](const char* name, const char* help,
                       std::function<int()> action) -> CLI::App& {
    CLI::App& command = *app.add_subcommand(name, help);
    command.callback([this, action = std::move(action)] { action_ = action; });
    add_imports(command);
    return command;
  };
  CLI::App& run = *app.add_subcommand(
      "run", "Tell whether a training script fits on a GPU; it needs Python");
  Declare(run, run_);
  Declare(*app.add_subcommand(
              "calibrate",
              "Measure the kernels of this machine's GPU; it needs Python"),
          calibrate_);
  Declare(add("infer", "Print each value of an exported graph",
              [this] { return InferGraph(infer_); }),
          infer_);
  Declare(add("audit", "Audit the operators of a library",
              [this] { return AuditOperators(audit_); }),
          audit_);
  Declare(add("derive", "Write the fake kernels that a library lacks",
              [this] { return DeriveKernels(derive_); }),
          derive_);
  add("report", "Print the JSON of an audit as text",
      [this] { return ShowReport(operand_); })
      .add_option("FILE", operand_)
      ->required();
  Declare(add("replay", "Check the rules against recorded real calls",
              [this] { return ReplayTraces(replay_); }),
          replay_);
  add("ops", "List how each ATen operator is answered",
      [this] { return ListOperators(operand_); })
      .add_option("TEXT", operand_,
                  "Only those whose name contains it, or whose status it is");

  try {
    app.parse(Words(words.rbegin(), words.rend()));
    if (app.get_subcommands().empty()) throw CLI::RequiredError(app.help(), 2);
    if (run.parsed()) run_.script = ScriptOf(run);
    // CLI11 takes the next word for the value of `--json=`.
    words.resize(words.size() - run_.script.size());
    for (const std::string& word : words) {
      if (word.starts_with("--") && word.find('=') == word.size() - 1)
        throw CLI::ValidationError(word, "it needs a value");
    }
    name_ = app.get_subcommands().front()->get_name();
  } catch (const CLI::ParseError& error) {
    imports_.clear();
    std::ostringstream text;
    const bool asked = app.exit(error, text, text) == 0;
    action_ = [asked, text = text.str()] {
      if (!asked) ThrowValueError({absl::StripTrailingAsciiWhitespace(text)});
      std::cout << text;
      return 0;
    };
  }
}

int CommandLine::Execute() const {
  try {
    const int status = action_();
    FAUX_CHECK(std::cout.flush().good(), "cannot write to standard output");
    return status;
  } catch (const std::exception&) {
    std::cerr << "faux: " << Printable(CurrentErrorMessage(), "\n") << "\n";
    return 2;
  }
}

}  // namespace faux::internal
