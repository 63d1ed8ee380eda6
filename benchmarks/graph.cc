// Times loading and propagating one graph, and prints JSON for graphs.py.
//
//   graph MODEL.pt2 [INPUT...]

#include "frontend/graph.h"

#include <algorithm>
#include <chrono>
#include <exception>
#include <iostream>
#include <numeric>
#include <optional>
#include <string>
#include <vector>

namespace {

template <typename Run>
double SecondsOf(const Run& run) {
  const auto start = std::chrono::steady_clock::now();
  run();
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start)
      .count();
}

void Measure(const std::vector<std::string>& words) {
  std::optional<faux::Graph> graph;
  const double load =
      SecondsOf([&] { graph = faux::Graph::Load(words.at(0)).value(); });
  faux::PropagateOptions options;
  for (size_t i = 1; i < words.size(); ++i) {
    options.inputs.push_back(graph->ParseInput(words[i]).value());
  }
  // Each run starts with new symbols, and so with nothing remembered.
  std::vector<double> seconds;
  while (std::reduce(seconds.begin(), seconds.end()) < 2 ||
         seconds.size() < 5) {
    seconds.push_back(SecondsOf([&] { graph->Propagate(options).value(); }));
  }
  std::ranges::sort(seconds);
  std::cout << R"({"load": )" << load << R"(, "propagate": )"
            << seconds[seconds.size() / 2] << "}\n";
}

}  // namespace

int main(int argc, char** argv) {
  try {
    Measure({argv + 1, argv + argc});
  } catch (const std::exception& error) {
    std::cerr << error.what() << "\n";
    return 2;
  }
}
