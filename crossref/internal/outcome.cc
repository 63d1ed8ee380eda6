#include "crossref/internal/outcome.h"

#include <atomic>
#include <exception>
#include <string>
#include <utility>

#include "absl/strings/str_cat.h"
#include "base/errors.h"
#include "base/pointer_map.h"
#include "fake/sparse/sparse_tensor.h"
#include "fake/tensor/call_text.h"
#include "fake/tensor/layouts.h"
#include "fake/tensor/tensor.h"

namespace faux::internal {
namespace {

std::atomic<bool (*)(Outcome&)> error_reader = nullptr;

void RecordError(Outcome& outcome) {
  outcome.error = std::current_exception();
  if (const auto read = error_reader.load(); read != nullptr && read(outcome)) {
    return;
  }
  const auto record = [&](const char* type, std::string message) {
    outcome.error_type = type;
    outcome.error_message = std::move(message);
  };
  try {
    throw;
  } catch (const OwnError& error) {
    constexpr const char* kNames[] = {kUnsupported, kDataDependent, kMismatch};
    record(kNames[static_cast<int>(error.kind())], error.reason());
  } catch (const c10::IndexError& error) {
    record("IndexError", error.msg());
  } catch (const c10::ValueError& error) {
    record("ValueError", error.msg());
  } catch (const c10::TypeError& error) {
    record("TypeError", error.msg());
  } catch (const c10::NotImplementedError& error) {
    record("NotImplementedError", error.msg());
  } catch (const c10::LinAlgError& error) {
    record("LinAlgError", error.msg());
  } catch (const c10::Error& error) {
    record("RuntimeError", error.msg());
  } catch (const std::exception& error) {
    record("RuntimeError", error.what());
  }
}

bool HasPlainStorage(const at::Tensor& tensor) {
  return tensor.defined() && tensor.has_storage() &&
         !HasOtherLayout(tensor.key_set());
}

class Observer {
 public:
  Observer(Values arguments, Items& items) : items_(items) {
    for (int position = 0; position < std::ssize(arguments); ++position) {
      int element = arguments[position].isList() ? 0 : -1;
      ForEachTensor(arguments[position], [&](const at::Tensor& tensor) {
        Item& item = NewItem();
        item.position = position;
        item.element = element < 0 ? -1 : element++;
        inputs_.push_back(tensor);
        if (HasPlainStorage(tensor)) return Number(tensor);
        for (const at::Tensor& member : MembersOf(tensor)) {
          Number(member);
          members_.push_back(member);
        }
      });
    }
  }

  void Finish(Values results) {
    for (int position = 0; position < std::ssize(results); ++position) {
      AddResult(results[position], position, -1);
    }
    for (size_t i = 0; i < inputs_.size(); ++i) Describe(inputs_[i], items_[i]);
  }

 private:
  Item& NewItem() {
    // Unlike emplace_back, this does not clear the whole item first.
    items_.resize_for_overwrite(items_.size() + 1);
    return items_.back();
  }

  // Lets the newest item be the first with the tensor's storage or identity.
  void Number(const at::Tensor& tensor) {
    const int index = static_cast<int>(items_.size()) - 1;
    first_item_.At(tensor.unsafeGetTensorImpl(), index);
    first_item_.At(tensor.storage().unsafeGetStorageImpl(), index);
    // Or a freed storage's address could come back as a new one's.
    storages_.push_back(tensor.storage());
  }

  int FirstItem(const void* object) const {
    const int* found = first_item_.Find(object);
    return found == nullptr ? -1 : *found;
  }

  void Describe(const at::Tensor& tensor, Item& item) const {
    if (!HasPlainStorage(tensor)) {
      item.text = DescribeValue(tensor);
      return;
    }
    item.tensor = MetaOf(tensor);
    item.storage = FirstItem(item.tensor.storage.id);
    item.identity = FirstItem(item.tensor.origin);
  }

  void AddResult(const c10::IValue& value, int position, int element) {
    Item& item = NewItem();
    item.is_result = true;
    item.position = position;
    item.element = element;
    if (value.isTensor()) {
      if (HasPlainStorage(value.toTensor())) Number(value.toTensor());
      Describe(value.toTensor(), item);
      // A sparse result's indices and values follow it, as a list's would.
      int index = 0;
      for (const at::Tensor& member : MembersOf(value.toTensor())) {
        AddResult(member, position, index++);
      }
    } else if (value.isList()) {
      item.text = absl::StrCat("a list of ", value.toListRef().size());
      int index = 0;
      for (const c10::IValue& entry : value.toListRef()) {
        AddResult(entry, position, index++);
      }
    } else {
      item.text = value.isObject() ? "an object" : DescribeValue(value);
    }
  }

  Items& items_;
  c10::SmallVector<at::Tensor, 8> inputs_;
  c10::SmallVector<c10::Storage, 8> storages_;
  // Of sparse inputs, which may drop them during the call.
  Members members_;
  PointerMap<int, 16> first_item_;
};

}  // namespace

Outcome Observe(Stack& stack, size_t argument_count,
                absl::FunctionRef<void()> run) {
  const size_t first = stack.size() - argument_count;
  Outcome outcome;
  Observer observer(Values(stack).slice(first), outcome.items);
  try {
    run();
  } catch (const std::exception&) {
    outcome.items.clear();
    RecordError(outcome);
  }
  if (!outcome.raised()) observer.Finish(Values(stack).slice(first));
  return outcome;
}

Outcome Attempt(absl::FunctionRef<void()> run) {
  Outcome outcome;
  try {
    run();
  } catch (const std::exception&) {
    RecordError(outcome);
  }
  return outcome;
}

void SetErrorReader(bool (*read)(Outcome&)) { error_reader = read; }

}  // namespace faux::internal
