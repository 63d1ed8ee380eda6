"""Assembles the Python package under bazel-bin/python, which is then a folder for PYTHONPATH."""

def _python_package(ctx):
    places = {source: source.short_path.split("python/", 1)[1] for source in ctx.files.srcs}
    for target, name in ctx.attr.built.items():
        places[target.files.to_list()[0]] = "fauxtensor/" + name
    copies = []
    for source, place in places.items():
        # A genrule's outputs could not have the names of its sources.
        copies.append(ctx.actions.declare_file(place))
        ctx.actions.run(
            executable = "cp",
            arguments = [source.path, copies[-1].path],
            inputs = [source],
            outputs = [copies[-1]],
            use_default_shell_env = True,
        )
    return [DefaultInfo(files = depset(copies))]

python_package = rule(
    implementation = _python_package,
    attrs = {
        "built": attr.label_keyed_string_dict(allow_files = True, doc = "Other files, with their names."),
        "srcs": attr.label_list(allow_files = True),
    },
)
