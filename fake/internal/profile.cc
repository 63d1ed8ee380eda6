#include "fake/profile.h"

#include <memory>
#include <string_view>

#include "profile/recorder/recorder.h"

namespace faux {

Profile::Module::Module(Profile& profile, std::string_view name)
    : recorder_(profile.recorder_) {
  recorder_->modules().Enter(name);
}

Profile::Module::~Module() { recorder_->modules().Leave(); }

Profile::Profile()
    : recorder_(
          std::make_shared<internal::Recorder>(internal::Recorder::Options())) {
}

Profile::~Profile() { recorder_->Stop(); }

void Profile::Label(const at::Tensor& tensor, MemoryKind kind,
                    std::string_view module) {
  recorder_->Label(tensor, kind, module);
}

double Profile::kernel_seconds() const {
  return recorder_->time_sheet().kernel_seconds();
}

double Profile::seconds() const {
  return recorder_->time_sheet().timeline().horizon();
}

ProfileReport Profile::report() const { return recorder_->Report(); }

}  // namespace faux
