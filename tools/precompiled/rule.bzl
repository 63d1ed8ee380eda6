"""Parses LibTorch's headers once, which otherwise takes most of each file's build."""

load("@bazel_tools//tools/build_defs/cc:action_names.bzl", "CPP_COMPILE_ACTION_NAME")
load("@bazel_tools//tools/cpp:toolchain_utils.bzl", "find_cpp_toolchain", "use_cpp_toolchain")
load("@rules_cc//cc/common:cc_common.bzl", "cc_common")
load("@rules_cc//cc/common:cc_info.bzl", "CcInfo")

def _precompiled_header_impl(ctx):
    # The compiler takes NAME.h.gch in place of a NAME.h beside it.
    header = ctx.actions.declare_file("precompiled_%s.h" % ctx.label.name)
    compiled = ctx.actions.declare_file(header.basename + ".gch")
    ctx.actions.symlink(output = header, target_file = ctx.file.src)

    toolchain = find_cpp_toolchain(ctx)
    features = cc_common.configure_features(ctx = ctx, cc_toolchain = toolchain)
    libraries = cc_common.merge_compilation_contexts(
        compilation_contexts = [dep[CcInfo].compilation_context for dep in ctx.attr.deps],
    )

    # -MD stores the list of headers, which -fpch-deps hands on to Bazel.
    own_flags = ["-MD", "-MF", "/dev/null", "-x", "c++-header"]
    variables = cc_common.create_compile_variables(
        cc_toolchain = toolchain,
        feature_configuration = features,
        source_file = header.path,
        output_file = compiled.path,
        user_compile_flags = ctx.fragments.cpp.copts + ctx.fragments.cpp.cxxopts + ctx.attr.copts + own_flags,
        system_include_directories = depset(transitive = [libraries.system_includes, libraries.external_includes]),
        use_pic = True,
    )
    action = {"action_name": CPP_COMPILE_ACTION_NAME, "feature_configuration": features}
    ctx.actions.run(
        executable = cc_common.get_tool_for_action(**action),
        arguments = cc_common.get_memory_inefficient_command_line(variables = variables, **action),
        inputs = depset([header], transitive = [libraries.headers, toolchain.all_files]),
        outputs = [compiled],
        mnemonic = "Precompile",
        progress_message = "Precompiling %{label}",
        use_default_shell_env = True,
    )
    own = cc_common.create_compilation_context(
        headers = depset([header, compiled]),
        quote_includes = depset([header.dirname]),
    )
    both = cc_common.merge_compilation_contexts(compilation_contexts = [own, libraries])
    return [CcInfo(compilation_context = both)]

precompiled_header = rule(
    implementation = _precompiled_header_impl,
    attrs = {
        "copts": attr.string_list(),
        "deps": attr.label_list(providers = [CcInfo]),
        "src": attr.label(allow_single_file = [".h"]),
    },
    fragments = ["cpp"],
    toolchains = use_cpp_toolchain(),
)
