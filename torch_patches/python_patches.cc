// The rows of the table that the Python package applies.

#include <span>
#include <string_view>

#include "torch_patches/patches.h"

namespace faux::internal {

namespace {

constexpr Patch Row(std::string_view name, std::string_view target,
                    std::string_view reason) {
  return {.name = name,
          .kind = Patch::Kind::kAttribute,
          .target = target,
          .reason = reason,
          .in_python = true};
}

constexpr Patch kRows[] = {
    Row("tensor_methods",
        "The methods of torch.Tensor that print, read, point to or imitate a "
        "tensor, and isinstance with a legacy tensor type",
        "They reach for data, or for the dispatch key, without the "
        "dispatcher."),
    Row("storage_methods",
        "The constructor and the methods of torch.UntypedStorage",
        "They allocate, map and read memory without the dispatcher."),
    Row("pickling",
        "The reductions of tensors and storages, and the globals that "
        "torch.load allows",
        "A fake tensor has no data to write, so it writes its metadata."),
    Row("checkpoints",
        "torch.save, and the functions with which torch.load and safetensors "
        "read a storage",
        "The first would replace real weights, and the others would read "
        "them."),
    Row("kept_real",
        "The random states, the samplers, random_split, and the tensors over "
        "buffers",
        "PyTorch reads their values."),
    Row("real_inputs",
        "Tensor.grad, Function.apply, Module._apply, swap_tensors and the "
        "registration hooks of modules",
        "They change real tensors and modules without the dispatcher."),
    Row("higher_order",
        "The key set of higher-order operators, and the kernels of cond, "
        "while_loop and Triton calls",
        "Their dispatcher fails on keys that it does not know, and their "
        "kernels read values."),
    Row("pytorch_fake_mode",
        "FakeTensorMode.__torch_dispatch__, its device guard, and no_dispatch",
        "torch.compile and torch.export need it to work on tensors of its "
        "own, and no_dispatch would switch the hook off."),
    Row("direct_python_calls",
        "The shortcut of custom operators from 2.14 on, while pytest collects "
        "their calls",
        "It passes the dispatcher's observers by."),
    Row("pytorch_dispatch",
        "FakeTensorMode.dispatch, inside patch_pytorch and propagate",
        "PyTorch's tracers make their own mode, so a subclass would not reach "
        "them."),
    Row("pytorch_fake_tensor",
        "The fields of FakeTensor, and the facts of a ShapeEnv",
        "Their public functions take many times as long as a rule."),
    Row("export_weights",
        "torch.export.export and save, and the function that gives a weight's "
        "bytes",
        "It reads them through a pointer."),
    Row("inference_mode", "torch.inference_mode.__exit__",
        "It puts back the dispatch keys that it found, though a generator has "
        "started a mode since."),
    Row("nested_encoder", "TransformerEncoder.use_nested_tensor",
        "It would turn a padded batch into a nested tensor."),
    Row("pinning_thread", "The iterators of DataLoader",
        "The thread that pins their batches would start the real CUDA."),
    Row("cuda_functions",
        "The functions of torch.cuda and torch.accelerator, their streams and "
        "events, and the default generators",
        "They ask the driver."),
    Row("process_groups",
        "init_process_group, the making of further groups, get_backend, and "
        "the sending of objects",
        "They would open sockets, and wait for ranks that do not exist."),
    Row("mesh_ranks", "The list of a device mesh's ranks, which is remembered",
        "PyTorch makes it anew for each parameter, which takes most of a dry "
        "run on thousands of ranks."),
    Row("data_parallel",
        "The timers of DistributedDataParallel's reducer, and its comparisons "
        "with other ranks",
        "They use real CUDA events, and read tensors through pointers."),
    Row("dry_run",
        "torch.compile, Triton's launches, and the saving of safetensors and "
        "distributed checkpoints",
        "A dry run runs no kernel, and has no data and no other rank to save."),
    Row("members",
        "The start of threads, of the tasks of thread pools and of programs, "
        "and the end of a process",
        "What a dry run starts must join it, and report to it."),
    Row("launchers", "torch.multiprocessing.spawn, and the agent of torchrun",
        "They would run every rank, and wait for other machines."),
    Row("refusals",
        "The functions that change files, open connections and set signal "
        "handlers, and the Hub's test for being offline",
        "The kernel's errors do not say that a dry run refused the call, and "
        "its handler must stay."),
    Row("python_backward", "The run_backward method of autograd's engine",
        "Autograd would look for the thread of a real GPU, or give a real "
        "tensor a gradient."),
    Row("python_flatten", "torch.nn.RNNBase.flatten_parameters",
        "It compares the addresses of the weights."),
    Row("fake_of_pytorch", "torch._C._is_fake_tensor, in releases that have it",
        "It takes any tensor with the Fake key for one of its own."),
    Row("lift_on_cpu", "torch._C._set_only_lift_cpu_tensors",
        "torch.tensor would copy its data to a real GPU before the hook sees "
        "it."),
    Row("lazy_cuda_init", "torch::utils::set_requires_device_init",
        "After a mode, torch would believe that the real CUDA has started."),
    Row("fake_kernel_registry",
        "The registry and the context of torch.library.register_fake",
        "No public function gives the fake kernel of an operator."),
};

}  // namespace

std::span<const Patch> PythonPatches() { return kRows; }

}  // namespace faux::internal
