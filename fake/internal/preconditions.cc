#include "fake/internal/preconditions.h"

#include <algorithm>
#include <cstdint>
#include <limits>
#include <map>
#include <optional>
#include <string_view>
#include <vector>

#include "absl/strings/strip.h"
#include "c10/core/WrapDimMinimal.h"
#include "meta_kernels/core/check.h"
#include "meta_kernels/core/piece_count.h"

namespace faux::internal {
namespace {

// None if this overload has no such argument.
c10::IValue Get(const NamedArguments& call, std::string_view name) {
  const auto index = call.schema.argumentIndexWithName(name);
  return index ? call.values[*index] : c10::IValue();
}

at::Tensor Defined(const NamedArguments& call, std::string_view name) {
  const c10::IValue value = Get(call, name);
  FAUX_CHECK(value.isTensor() && value.toTensor().defined(), name,
             " must be a defined tensor");
  return value.toTensor();
}

// Symbols pass every check, so that none leaves a guard.
using Number = std::optional<int64_t>;

Number NumberOf(const NamedArguments& call, std::string_view name) {
  const c10::IValue value = Get(call, name);
  return value.isInt() ? Number(value.toInt()) : std::nullopt;
}

Number SizeOf(const at::Tensor& tensor, int64_t dim) {
  if (!tensor.defined() || tensor.is_nested() || dim < -tensor.dim() ||
      dim >= tensor.dim()) {
    return std::nullopt;
  }
  return tensor.sym_size(dim).maybe_as_int();
}

Number SizeOf(const NamedArguments& call, std::string_view name, Number dim) {
  const c10::IValue value = Get(call, name);
  return value.isTensor() && dim ? SizeOf(value.toTensor(), *dim) : Number();
}

void CheckBetween(const NamedArguments& call, std::string_view name,
                  int64_t low, int64_t high) {
  const int64_t value = NumberOf(call, name).value_or(low);
  FAUX_CHECK(low <= value && value <= high, name, " must lie between ", low,
             " and ", high, ", but is ", value);
}

void CheckSteps(Number count) { PieceCount(count.value_or(0)); }

void SelfIsDefined(const NamedArguments& call) { Defined(call, "self"); }

void ForeachCopy(const NamedArguments& call) {
  const std::vector<at::Tensor> self = Get(call, "self").toTensorVector();
  FAUX_CHECK(self.size() == Get(call, "src").toListRef().size(),
             "self and src must be equally long");
  for (const at::Tensor& tensor : self) {
    FAUX_CHECK(tensor.defined(), "self must hold defined tensors");
  }
}

void ChunkCat(const NamedArguments& call) {
  for (const at::Tensor& tensor : Get(call, "tensors").toTensorVector()) {
    FAUX_CHECK(tensor.dim() > 0, "tensors must have dimensions");
  }
}

void Chunk(const NamedArguments& call) {
  const Number size = SizeOf(call, "self", NumberOf(call, "dim"));
  const Number chunks = NumberOf(call, "chunks");
  if (size) CheckSteps(size == 0 ? chunks : std::min(size, chunks));
}

void Split(const NamedArguments& call) {
  const Number size = SizeOf(call, "self", NumberOf(call, "dim"));
  const Number piece = NumberOf(call, "split_size");
  if (size && piece > 0) CheckSteps(*size / piece.value_or(1));
}

void Diff(const NamedArguments& call) {
  const Number dim = NumberOf(call, "dim");
  CheckSteps(std::min(
      NumberOf(call, "n"),
      std::max({SizeOf(call, "self", dim), SizeOf(call, "prepend", dim),
                SizeOf(call, "append", dim)})));
}

// It loops over one dimension of the inputs, once they are expanded.
void Trilinear(const NamedArguments& call) {
  const int64_t unrolled = Get(call, "unroll_dim").toInt();
  for (const auto& [input, expansion] :
       {std::pair("i1", "expand1"), {"i2", "expand2"}, {"i3", "expand3"}}) {
    const int64_t rank = Defined(call, input).dim() +
                         std::ssize(Get(call, expansion).toListRef());
    int64_t dim = unrolled;
    for (const int64_t added : Get(call, expansion).toIntVector()) {
      const int64_t wrapped = c10::maybe_wrap_dim(added, rank);
      if (wrapped < unrolled) --dim;
      if (wrapped == unrolled) dim = -1;
    }
    if (dim >= 0) CheckSteps(SizeOf(call, input, dim));
  }
}

template <int64_t kGates>
void CellBackward(const NamedArguments& call) {
  for (const char* name : {"input_gates", "hidden_gates"}) {
    const int64_t width = SizeOf(Defined(call, name), 1).value_or(kGates);
    FAUX_CHECK(Defined(call, name).dim() == 2 && width % kGates == 0, name,
               " must be a matrix with a multiple of ", kGates, " columns");
  }
  for (const char* name : {"input_bias", "hidden_bias"}) {
    ForEachTensor(Get(call, name), [&](const at::Tensor& bias) {
      FAUX_CHECK(bias.dim() == 1, name, " must be a vector");
    });
  }
}

void Lstm(const NamedArguments& call) {
  CheckSteps(NumberOf(call, "num_layers"));
  const std::vector<at::Tensor> states = Get(call, "hx").toTensorVector();
  if (states.size() != 2) return;
  const Number hidden = SizeOf(states[0], 0);
  const Number cells = SizeOf(states[1], 0);
  FAUX_CHECK(!hidden || !cells || hidden == cells,
             "the two states of hx differ in their number of layers");
}

void GroupedAttention(const NamedArguments& call) {
  FAUX_CHECK(
      !Get(call, "enable_gqa").toBool() ||
          (SizeOf(call, "key", -3) != 0 && SizeOf(call, "value", -3) != 0),
      "with enable_gqa, key and value must have heads");
}

void SparseFactory(const NamedArguments& call) {
  CheckSteps(SizeOf(call, "indices", 0));
  FAUX_CHECK(Get(call, "out").isNone() || Defined(call, "out").is_sparse(),
             "out must be sparse");
}

void MaskedIndex(const NamedArguments& call) {
  const int64_t count = std::ssize(Get(call, "indices").toListRef());
  const int64_t rank = Defined(call, "self").dim();
  FAUX_CHECK_INDEX(count <= rank, count, " indices are too many for ", rank,
                   " dimensions");
}

// Its loop never ends for an exponent that cannot be negated.
void MatrixPower(const NamedArguments& call) {
  constexpr int64_t kMost = std::numeric_limits<int64_t>::max();
  CheckBetween(call, "n", -kMost, kMost);
}

// The out= form may fail after it has grown the storage of `source`.
void Set(const NamedArguments& call) {
  if (Get(call, "source").isTensor() && Get(call, "out").isTensor() &&
      Defined(call, "self").itemsize() > Defined(call, "source").itemsize()) {
    ThrowUnsupported({"self has wider elements than source"});
  }
}

using Table = std::map<std::string_view, Precondition>;

void AddLimitsOnSteps(Table& table) {
  using Call = const NamedArguments&;
  table["chunk"] = table["unsafe_chunk"] = Chunk;
  table["unsafe_split"] = Split;
  table["diff"] = Diff;
  table["_trilinear"] = Trilinear;
  table["tensor_split"] = [](Call call) {
    CheckSteps(NumberOf(call, "sections"));
  };
  table["combinations"] = [](Call call) { CheckSteps(NumberOf(call, "r")); };
  table["histogramdd"] = [](Call call) {
    CheckSteps(SizeOf(call, "self", -1));
  };
  table["conv_tbc"] = table["conv_tbc_backward"] = [](Call call) {
    CheckSteps(SizeOf(call, "weight", 0));
  };
}

Table MakeTable() {
  using Call = const NamedArguments&;
  Table table = {
      {"copy", SelfIsDefined},
      {"lift_fresh_copy", SelfIsDefined},
      {"_foreach_copy", ForeachCopy},
      {"_chunk_cat", ChunkCat},
      {"_thnn_differentiable_gru_cell_backward", CellBackward<3>},
      {"_thnn_differentiable_lstm_cell_backward", CellBackward<4>},
      {"lstm", Lstm},
      {"_scaled_dot_product_attention_math", GroupedAttention},
      {"sparse_coo_tensor", SparseFactory},
      {"set", Set},
      {"_unsafe_masked_index", MaskedIndex},
      {"_unsafe_masked_index_put_accumulate", MaskedIndex},
      {"matrix_power", MatrixPower},
      {"linalg_matrix_power", MatrixPower},
  };
  AddLimitsOnSteps(table);
  table["_new_zeros_with_same_feature_meta"] = [](Call call) {
    CheckBetween(call, "self_num_batch_dims", 0, Defined(call, "self").dim());
  };
  table["_add_batch_dim"] = [](Call call) {
    FAUX_CHECK(Defined(call, "self").dim() > 0, "self has no dimension");
  };
  table["_remove_batch_dim"] = [](Call call) {
    CheckBetween(call, "out_dim", 0, Defined(call, "self").dim());
  };
  table["align_to"] = [](Call call) {
    if (Get(call, "order").isNone()) return;
    CheckBetween(call, "ellipsis_idx", 0,
                 std::ssize(Get(call, "order").toListRef()));
  };
  table["align_tensors"] = [](Call call) {
    FAUX_CHECK(!call.values[0].toListRef().empty(), "tensors is empty");
  };
  table["native_channel_shuffle"] = [](Call call) {
    FAUX_CHECK(NumberOf(call, "groups") != 0, "groups must be positive, not 0");
  };
  table["_batch_norm_impl_index_backward"] = [](Call call) {
    FAUX_CHECK(Defined(call, "input").dim() > 1, "input must have channels");
  };
  for (const char* cell :
       {"quantized_lstm_cell", "quantized_gru_cell", "quantized_rnn_relu_cell",
        "quantized_rnn_tanh_cell"}) {
    table[cell] = [](Call /*call*/) {
      ThrowUnsupported({"packed weights hold data"});
    };
  }
  return table;
}

}  // namespace

Precondition PreconditionOf(const c10::FunctionSchema& schema) {
  static const Table& table = *new Table(MakeTable());
  std::string_view name = schema.name();
  if (!absl::ConsumePrefix(&name, "aten::")) return nullptr;
  const auto found = table.find(name);
  return found != table.end() ? found->second : nullptr;
}

}  // namespace faux::internal
