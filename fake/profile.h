// Measures the memory, the FLOPs and the time of work on fake tensors.
//
//   faux::FakeMode mode;
//   faux::Profile profile;
//   TrainOneStep();
//   std::cout << profile.report().peak_bytes(at::kCUDA);

#ifndef FAUX_FAKE_PROFILE_H_
#define FAUX_FAKE_PROFILE_H_

#include <memory>
#include <string_view>

#include "profile/report/profile_report.h"  // IWYU pragma: export

namespace at {
class Tensor;
}  // namespace at

namespace faux {
namespace internal {
class Recorder;
}  // namespace internal

// While it lives, it records the calls of its thread. It must start inside a
// FakeMode, whose live tensors count from then on. Profiles nest. If the
// mode's DeviceProfile names a model of GPU, the profile simulates its
// allocator, and the report tells whether the work fits.
class Profile {
 public:
  // While it lives, calls and their backward belong to the module `name`.
  class Module {
   public:
    Module(Profile& profile, std::string_view name);
    Module(const Module&) = delete;
    Module& operator=(const Module&) = delete;
    ~Module();

   private:
    std::shared_ptr<internal::Recorder> recorder_;
  };

  Profile();
  Profile(const Profile&) = delete;
  Profile& operator=(const Profile&) = delete;
  ~Profile();

  // Says what a tensor's storage holds, where its use would not show that.
  void Label(const at::Tensor& tensor, MemoryKind kind,
             std::string_view module = {});

  // All three are up to now. The first is how long the GPU has been busy, and
  // the second the time with communication.
  double kernel_seconds() const;
  double seconds() const;
  ProfileReport report() const;

 private:
  std::shared_ptr<internal::Recorder> recorder_;
};

}  // namespace faux

#endif  // FAUX_FAKE_PROFILE_H_
