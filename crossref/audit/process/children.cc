#include "crossref/audit/process/children.h"

#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <iostream>
#include <optional>
#include <string>
#include <tuple>
#include <utility>

#include "ATen/Parallel.h"
#include "absl/strings/str_cat.h"
#include "base/check.h"
#include "c10/core/AutogradState.h"
#include "torch/csrc/autograd/engine.h"
#include "torch_patches/redirect.h"

namespace faux::internal {

namespace {

constexpr const char* kJournalVariable = "FAUX_AUDIT_JOURNAL";

bool is_fork = false;

void StartDeviceThreads(torch::autograd::Engine* engine) {
  if (!is_fork) Original<StartDeviceThreads>()(engine);
}

// Once autograd has started a GPU's threads, it refuses to work in any fork.
void LetAutogradWorkInForks() {
  [[maybe_unused]] static const bool once =
      (RedirectMethod<StartDeviceThreads>(
           &torch::autograd::Engine::initialize_device_threads_pool),
       true);
  ApplyRedirections();
}

// A fork has none of the threads that OpenMP and autograd would wait for.
void WorkOnOneThread() {
  is_fork = true;
  at::set_num_threads(1);
  c10::AutogradState::get_tls_state().set_multithreading_enabled(false);
}

ProcessId ForkPlainly(const Operator& /*op*/, absl::FunctionRef<void()> child) {
  const ProcessId pid = Fork();
  try {
    if (pid == 0) child();
  } catch (...) {
    std::_Exit(1);
  }
  return pid;
}

}  // namespace

Host& CurrentHost() {
  static Host host = {.fork = ForkPlainly};
  return host;
}

Launcher Forking(const Operator& op, bool show_output,
                 absl::FunctionRef<void(Journal&)> job) {
  LetAutogradWorkInForks();
  const auto start = [&op, show_output, job](Journal& journal) {
    std::cout.flush();
    std::ignore = std::fflush(nullptr);
    const ProcessId child = CurrentHost().fork(op, [&] {
      BecomeChild();
      // What kernels print must not mix with a report on standard output.
      DivertStreams(show_output);
      WorkOnOneThread();
      job(journal);
      std::_Exit(0);
    });
    FAUX_CHECK(child >= 0, "cannot start a process: ", std::strerror(errno));
    return child;
  };
  return {.start = start, .cheap = true};
}

Launcher Respawning(std::string request, bool show_output) {
  return {[request = std::move(request), show_output](Journal& journal) {
    journal.Record(Journal::kRequest, {.text = request});
    // GoogleTest would create that file, and Bazel take it for a failure.
    return StartThisProgram(absl::StrCat(kJournalVariable, "=", journal.path()),
                            "TEST_PREMATURE_EXIT_FILE", show_output);
  }};
}

std::optional<Request> AskedOfThisProcess() {
  const char* path = std::getenv(kJournalVariable);
  if (path == nullptr) return std::nullopt;
  Journal journal(path);
  journal.Load();
  return Request{path, journal.Find(Journal::kRequest).value().text};
}

}  // namespace faux::internal
