// A small compiler frontend with an IR of its own. It holds no tensors: Faux
// infers each instruction's type, for any batch and height.

#include <cstddef>
#include <iostream>
#include <string>
#include <vector>

#include "fake/infer.h"
#include "fake/symbols.h"

namespace {

struct Instruction {
  std::string op;
  // Earlier values, which come before the attributes in the operator's schema.
  std::vector<size_t> operands;
  std::vector<faux::Value> attributes;
};

struct Function {
  std::vector<faux::TensorInfo> parameters;
  std::vector<Instruction> body;
};

// The type of each parameter and instruction.
faux::Result<std::vector<faux::Value>> InferTypes(const Function& function) {
  std::vector<faux::Value> types(function.parameters.begin(),
                                 function.parameters.end());
  for (const auto& [op, operands, attributes] : function.body) {
    std::vector<faux::Value> arguments;
    arguments.reserve(operands.size() + attributes.size());
    for (const size_t operand : operands) arguments.push_back(types[operand]);
    arguments.insert(arguments.end(), attributes.begin(), attributes.end());
    const auto results = faux::Infer(op, arguments);
    if (!results.ok()) return results.error();
    types.push_back(results->front());
  }
  return types;
}

void Print(const Function& function, const std::vector<faux::Value>& types) {
  for (size_t i = 0; i < types.size(); ++i) {
    const size_t count = function.parameters.size();
    std::cout << "%" << i << " = "
              << (i < count ? "parameter" : function.body[i - count].op)
              << " : " << types[i] << "\n";
  }
}

}  // namespace

// NOLINTNEXTLINE(bugprone-exception-escape): only a wrong name or range throws.
int main() {
  faux::Symbols symbols;
  const c10::SymInt batch = symbols.New("batch", {.hint = 8});
  const c10::SymInt h = symbols.New("h", {.min = 4, .hint = 224});
  Function function = {
      .parameters = {{.sizes = {batch, 3, h, h}}, {.sizes = {16, 3, 3, 3}}},
      .body = {{"conv2d", {0, 1}, {faux::Value(), /*stride=*/2, /*padding=*/1}},
               {"relu", {2}},
               {"flatten.using_ints", {3}, {/*start_dim=*/2}},
               {"transpose.int", {4}, {1, 2}},
               {"matmul", {4, 5}}}};
  const auto types = InferTypes(function);
  if (!types.ok()) {
    std::cerr << types.error().message << "\n";
    return 1;
  }
  Print(function, *types);
  for (const faux::Guard& guard : symbols.guards())
    std::cout << "guard " << guard << "\n";

  // The types hold for all sizes that the guards admit, with no second pass.
  const faux::SymbolValues sizes = {{"batch", 2}, {"h", 9}};
  const int64_t positions =
      faux::Evaluate((*types)[4].tensor()->sizes[2], sizes);
  std::cout << "for h = 9, %4 has " << positions << " positions\n";

  function.body.push_back({"mm", {6, 6}});
  const auto wrong = InferTypes(function);
  if (!wrong.ok()) std::cout << "refused: " << wrong.error().message << "\n";
  return symbols.Admit(sizes) && positions == 25 && !wrong.ok() ? 0 : 1;
}
