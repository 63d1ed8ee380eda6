// What the fused attention and RNN kernels share.

#ifndef FAUX_META_KERNELS_RULES_ATTENTION_H_
#define FAUX_META_KERNELS_RULES_ATTENTION_H_

#include <tuple>

#include "meta_kernels/core/rule.h"
#include "meta_kernels/rules/views.h"

namespace faux::internal {

// The output, logsumexp, both cumulative and both longest sequence lengths, two
// tensors of generator state, and the debug mask.
using AttentionResults =
    std::tuple<TensorMeta, TensorMeta, TensorMeta, TensorMeta, Size, Size,
               TensorMeta, TensorMeta, TensorMeta>;

// Between (batch, head, token, feature) and (batch, token, head, feature).
inline TensorMeta SwapHeadsAndTokens(const TensorMeta& tensor) {
  return Transpose(tensor, 1, 2);
}

inline TensorTriple SwapHeadsAndTokens(const TensorTriple& tensors) {
  const auto& [query, key, value] = tensors;
  return {SwapHeadsAndTokens(query), SwapHeadsAndTokens(key),
          SwapHeadsAndTokens(value)};
}

inline void CheckLastStride(const char* name, const TensorMeta& tensor) {
  FAUX_CHECK(tensor.stride(-1) == 1, "the last stride of ", name,
             " must be 1, not ", tensor.stride(-1));
}

inline void CheckSameSize(const char* what, const TensorMeta& first,
                          const TensorMeta& second, int64_t dim) {
  FAUX_CHECK(first.size(dim) == second.size(dim), what,
             " differ: ", first.size(dim), " and ", second.size(dim));
}

// Several heads of the query may share one of the key or the value.
inline void CheckHeadGroups(Size query_heads, Size heads) {
  FAUX_CHECK(heads > 0 && query_heads % heads == 0, "the ", heads,
             " heads of key and value must divide the ", query_heads,
             " heads of query");
}

inline void CheckQueryKeyValue(const TensorMeta& query, const TensorMeta& key,
                               const TensorMeta& value, int64_t rank) {
  CheckRank("query", query, rank);
  CheckRank("key", key, rank);
  CheckRank("value", value, rank);
  CheckSameDtype("key", key, "query", query);
  CheckSameDtype("value", value, "query", query);
}

// Where each of a batch of packed sequences starts. Returns their number.
inline Size CheckSequenceStarts(const TensorMeta& of_query,
                                const TensorMeta& of_key) {
  for (const TensorMeta* starts : {&of_query, &of_key}) {
    CheckDtype("cumulative sequence lengths", *starts, kInt);
    CheckSizes("cumulative sequence lengths", *starts, {of_query.numel()});
    FAUX_CHECK(starts->is_contiguous(),
               "cumulative sequence lengths must be contiguous");
  }
  return of_query.numel() - 1;
}

}  // namespace faux::internal

#endif  // FAUX_META_KERNELS_RULES_ATTENTION_H_
