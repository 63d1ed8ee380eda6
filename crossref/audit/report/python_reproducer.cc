#include <algorithm>
#include <cstddef>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "crossref/audit/report/python_arguments.h"
#include "crossref/audit/report/reproducer.h"
#include "fake/dispatch/operator.h"

namespace faux::internal {

namespace {

std::string OperatorCode(const Operator& op) {
  if (IsFunction(op)) return op.name().substr(kFunctionPrefix.size());
  const std::string& overload = op.schema().overload_name();
  return absl::StrCat("torch.ops.",
                      absl::StrReplaceAll(op.schema().name(), {{"::", "."}}),
                      ".", overload.empty() ? "default" : overload);
}

// The value that a finding is about, after `out = op(...)`.
std::string SubjectCode(const Operator& op, std::string_view subject,
                        const PythonArguments& arguments) {
  const size_t bracket = std::min(subject.find('['), subject.size());
  const std::string_view element = subject.substr(bracket);
  subject = subject.substr(0, bracket);
  if (absl::ConsumePrefix(&subject, "input ")) {
    return absl::StrCat(arguments.by_argument.at(std::string(subject)),
                        element);
  }
  const bool one_of_many = absl::ConsumePrefix(&subject, "output ") &&
                           op.schema().returns().size() > 1;
  return one_of_many ? absl::StrCat("out[", subject, "]", element)
                     : absl::StrCat("out", element);
}

std::string FieldCode(const Finding& finding, const std::string& subject,
                      const PythonArguments& arguments) {
  const std::string others = absl::StrCat(
      "for other in [", absl::StrJoin(arguments.tensor_names, ", "),
      "] + tree_leaves(out) if other is not None]");
  const std::map<std::string_view, std::string> forms = {
      {"sizes", "$.shape"},
      {"strides", "$.stride()"},
      {"offset", "$.storage_offset()"},
      {"storage_bytes", "$.untyped_storage().nbytes()"},
      {"dtype", "$.dtype"},
      {"device", "$.device"},
      {"conj", "$.is_conj()"},
      {"neg", "$.is_neg()"},
      {"requires_grad", "$.requires_grad"},
      {"value", "$"},
      {"kind", "$ is None"},
      {"outputs", "len(tree_leaves(out))"},
      {"error", "\"returned\""},
      {"kernel", "\"returned\""},
      {"aliasing", "[torch._C._is_alias_of($, other) " + others},
      {"identity", "[$ is other " + others}};
  const auto form = forms.find(finding.field);
  return absl::StrReplaceAll(form == forms.end() ? "$" : form->second,
                             {{"$", subject}});
}

std::string Indented(std::string_view code) {
  return absl::StrCat("    ", absl::StrReplaceAll(code, {{"\n", "\n    "}}));
}

std::string InModes(const Trial& trial, const std::string& statement) {
  if (trial.no_grad) return "with torch.no_grad():\n" + Indented(statement);
  if (!trial.autocast) return statement;
  return absl::StrCat("with torch.autocast(\"",
                      DeviceOf(trial.call).is_cuda() ? "cuda" : "cpu", "\"):\n",
                      Indented(statement));
}

// Code that needs PyTorch alone.
class Standalone {
 public:
  Standalone(const Trial& trial, const Finding& finding,
             const PythonArguments& arguments)
      : trial_(trial), finding_(finding), arguments_(arguments) {}

  // Empty for the findings that only an audit can show.
  std::string Code() const {
    if (finding_.op != trial_.op().name() || IsFunction(trial_.op())) return "";
    const std::string& check = finding_.check;
    const std::string& field = finding_.field;
    if (check == "fake") return OnFakeTensors();
    if (check == "symbols") return Exported();
    if (check == "gpu") return OnFakeGpu();
    if (check == "compile" || (check == "compliance" && field == "data"))
      return Compiled();
    // The call alone would not reach what a check has run.
    if (finding_.phase == Phase::kForward &&
        absl::StrContains(trial_.name, ", in the "))
      return "";
    if (field == "crash" || field == "hang" || check == "backward")
      return Script({Call(), Backward()});
    if (check == "gradient")
      return absl::StrContains(finding_.real, "finite differences of")
                 ? Gradcheck()
                 : "";
    if (check == "layout" || check == "lazy") return BesideContiguous();
    if (check != "schema") return "";
    const std::string subject = Subject();
    if (field == "mutation") {
      return Script({"before = " + subject + ".clone()", Call(),
                     "torch.testing.assert_close(" + subject +
                         ", before, rtol=0, atol=0, equal_nan=True)"});
    }
    if (!finding_.fake.starts_with("shares storage with input")) return "";
    return Script(
        {Call(), absl::StrCat("assert not any(torch._C._is_alias_of(", subject,
                              ", t) for t in ", Tensors(), ")")});
  }

 private:
  std::string Subject() const {
    return SubjectCode(trial_.op(), finding_.subject, arguments_);
  }

  std::string Tensors() const {
    return absl::StrCat("[", absl::StrJoin(arguments_.tensor_names, ", "), "]");
  }

  std::string Expression() const {
    std::vector<std::string> parts = arguments_.positional;
    if (!arguments_.named.empty()) {
      parts.push_back(
          absl::StrCat("**{", absl::StrJoin(arguments_.named, ", "), "}"));
    }
    return absl::StrCat(OperatorCode(trial_.op()), "(",
                        absl::StrJoin(parts, ", "), ")");
  }

  std::string Call() const { return InModes(trial_, "out = " + Expression()); }

  std::string Function() const {
    return absl::StrCat("def run(",
                        absl::StrJoin(arguments_.tensor_names, ", "),
                        "):\n    return ", Expression(), "\n");
  }

  std::string Backward() const {
    if (finding_.phase != Phase::kBackward) {
      return DeviceOf(trial_.call).is_cuda() ? "torch.cuda.synchronize()" : "";
    }
    return "sum(t.sum().real for t in tree_leaves(out) if t is not None and "
           "t.requires_grad).backward()";
  }

  std::string Script(std::vector<std::string> lines) const {
    std::erase(lines, "");
    lines.insert(lines.begin(), arguments_.statements.begin(),
                 arguments_.statements.end());
    return absl::StrJoin(lines, "\n");
  }

  std::string Gradcheck() const {
    return Script(
        {"\n" + Function(),
         "wide = [t.detach().to(torch.promote_types(t.dtype, torch.float64)) "
         "if t.is_floating_point() or t.is_complex() else t for t in " +
             Tensors() + "]",
         "wide = [w.requires_grad_(t.requires_grad) for w, t in zip(wide, " +
             Tensors() + ")]",
         "assert torch.autograd.gradcheck(run, wide, raise_exception=False)"});
  }

  std::string BesideContiguous() const {
    if (finding_.field != "values" || trial_.op().plan().writes) return "";
    return Script({"\n" + Function(),
                   "dense = [t.resolve_conj().resolve_neg().clone("
                   "memory_format=torch.contiguous_format) for t in " +
                       Tensors() + "]",
                   "torch.testing.assert_close(run(*" + Tensors() +
                       "), run(*dense), equal_nan=True)"});
  }

  std::string Compiled() const {
    return Script(
        {"\n" + Function(),
         absl::StrCat(
             "def observe(function):\n"
             "    inputs = [t.detach().clone().requires_grad_(t.requires_grad) "
             "for t in ",
             Tensors(),
             "]\n"
             "    copies = [t.clone() for t in inputs]\n"
             "    out = [t for t in tree_leaves(function(*copies)) if "
             "torch.is_tensor(t)]\n"
             "    if losses := [t.sum().real for t in out if "
             "t.requires_grad]:\n"
             "        sum(losses).backward()\n"
             "    return out, copies, [t.grad for t in inputs]\n"),
         "torch._dynamo.config.capture_dynamic_output_shape_ops = True",
         "torch._dynamo.config.capture_scalar_outputs = True",
         R"(options = dict(backend="aot_eager", fullgraph=True, dynamic=True))",
         "got = observe(torch.compile(run, **options))",
         "torch.testing.assert_close(got, observe(run), equal_nan=True)"});
  }

  std::string OnFakeGpu() const {
    return Script({"\n" + Function(),
                   "with FakeTensorMode(shape_env=ShapeEnv()):",
                   "    out = run(*[torch.empty_strided(t.shape, t.stride(), "
                   "dtype=t.dtype, "
                   "device=\"cuda\" if t.dim() else \"cpu\") for t in " +
                       Tensors() + "])",
                   "assert " + Subject() + ".is_cuda"});
  }

  // `forward` is the body of a model that takes `inputs`.
  std::string Exporting(std::string setup, const std::string& forward,
                        const std::string& rest) const {
    return Script(
        {"\n" + Function(), "inputs = tuple(" + Tensors() + ")",
         std::move(setup),
         "\nclass Model(torch.nn.Module):\n    def forward(self, *inputs):\n" +
             Indented(Indented(forward)) + "\n",
         rest});
  }

  std::string Exported() const {
    const std::string& field = finding_.field;
    if (field == "symbols" || field == "values") return Compiled();
    // Like "dimension 0 of x".
    const std::vector<std::string> words =
        absl::StrSplit(finding_.subject, ' ');
    if (words[0] != "dimension") {
      return Exporting(
          "",
          "return [(*t.shape, *t.stride()) for t in tree_leaves(run(*inputs))]",
          "exported = torch.export.export(Model(), inputs).module()\n"
          "assert exported(*inputs) == Model()(*inputs)");
    }
    const std::string size =
        absl::StrCat("size = tree_leaves(", arguments_.by_argument.at(words[3]),
                     ")[0].size(", words[1], ")");
    if (field == "unbacked") {
      return Exporting(size,
                       "n = inputs[0].new_empty(size).nonzero().size(0)\n"
                       "return run(*[t.new_empty([n if s == size else s for s "
                       "in t.shape]) for t in inputs])",
                       "torch.export.export(Model(), inputs)");
    }
    return Exporting(
        size, "return run(*inputs)",
        "n = torch.export.Dim(\"n\", min=2, max=max(size, 8192))\n"
        "dims = tuple({d: n for d in range(t.dim()) if t.size(d) == size} for "
        "t in inputs)\n"
        "torch.export.export(Model(), inputs, dynamic_shapes=(dims,))");
  }

  std::string OnFakeTensors() const {
    const bool missing = finding_.field == "kernel";
    std::string call = Call();
    if (finding_.field == "error" || missing) {
      call = absl::StrCat("try:\n", Indented(call),
                          "\nexcept Exception:\n    return \"raised\"");
    }
    const std::string body =
        Script({call, "return " + FieldCode(finding_, Subject(), arguments_)});
    return absl::StrCat("def observe():\n", Indented(body),
                        "\n\nreal = observe()\nwith FakeTensorMode(",
                        missing ? "allow_fallback_kernels=False"
                        : trial_.op().name().starts_with("aten::")
                            ? ""
                            : "shape_env=ShapeEnv()",
                        "):\n    fake = observe()\n"
                        "assert fake == real, (real, fake)");
  }

  const Trial& trial_;
  const Finding& finding_;
  const PythonArguments& arguments_;
};

std::string NamesCode(const char* option, const std::vector<std::string>& all) {
  if (all.empty()) return "";
  return absl::StrCat(", ", option, "=[\"", absl::StrJoin(all, "\", \""),
                      "\"]");
}

std::string OptionsCode(const Finding& finding, const AuditOptions& options,
                        std::string_view subject) {
  std::string code;
  if (subject != "faux") absl::StrAppend(&code, ", subject=\"", subject, "\"");
  if (finding.check == "dtypes") {
    absl::StrAppend(&code, ", claimed_dtypes=[",
                    absl::StrJoin(options.claimed_dtypes, ", ",
                                  [](std::string* to, Dtype dtype) {
                                    absl::StrAppend(to, "torch.",
                                                    DtypeName(dtype));
                                  }),
                    "]");
  }
  if (options.reference) code += ", reference=reference";
  if (!options.gradients) code += ", gradients=False";
  if (options.strict) code += ", strict=True";
  if (finding.field == "hang")
    absl::StrAppend(&code, ", timeout=", options.timeout_seconds);
  absl::StrAppend(&code, NamesCode("pin", options.pin),
                  NamesCode("pin_values", options.pin_values));
  return code + (options.vary ? "" : ", vary=False");
}

std::string ImportsFor(const std::string& code) {
  std::string imports = "import torch\n";
  if (absl::StrContains(code, "FakeTensorMode("))
    imports += "from torch._subclasses import FakeTensorMode\n";
  if (absl::StrContains(code, "ShapeEnv("))
    imports += "from torch.fx.experimental.symbolic_shapes import ShapeEnv\n";
  if (absl::StrContains(code, "tree_leaves("))
    imports += "from torch.utils._pytree import tree_leaves\n";
  return imports;
}

}  // namespace

std::string PythonReproducer(const Trial& trial, const Finding& finding,
                             const AuditOptions& options,
                             std::string_view subject,
                             std::string_view imports) {
  if (HasOpaqueTensor(trial.call)) return "";
  const PythonArguments arguments = WriteArguments(trial.call);
  // PyTorch runs the same fake kernel, unless the answer is one of Faux's
  // rules.
  const bool is_shared = !trial.op().name().starts_with("aten::") &&
                         !trial.op().has_user_rules() &&
                         trial.op().plan().rule == nullptr &&
                         subject != "symbolic";
  if ((subject == "torch" || is_shared) && !options.vary) {
    const std::string code = Standalone(trial, finding, arguments).Code();
    if (!code.empty())
      return absl::StrCat(ImportsFor(code), imports, "\n", code);
  }
  std::string code =
      absl::StrCat("import torch\nimport fauxtensor\n", imports, "\n");
  for (const std::string& statement : arguments.statements)
    absl::StrAppend(&code, statement, "\n");
  std::string call =
      absl::StrCat("report = fauxtensor.audit(", OperatorCode(trial.op()),
                   ", [", absl::StrJoin(arguments.positional, ", "), "]");
  if (!arguments.named.empty()) {
    absl::StrAppend(&call, ", {", absl::StrJoin(arguments.named, ", "), "}");
  }
  absl::StrAppend(&call, OptionsCode(finding, options, subject), ")");
  return absl::StrCat(code, InModes(trial, call), "\nassert report.ok, report");
}

}  // namespace faux::internal
