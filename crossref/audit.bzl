"""Audits an operator library in `bazel test`."""

load("@rules_cc//cc:defs.bzl", "cc_test")

def faux_audit_test(name, library, examples, expected_failures = None, args = [], data = [], **kwargs):
    """Declares a test that audits each operator in the namespaces of the examples.

    Args:
      name: The test's name.
      library: A cc_library with `alwayslink = True` that registers the operators.
      examples: A file with a call on each line, such as `mylib::scale(float32[2, 3], 2.0)`.
      expected_failures: A file with lines of `OP FIELD (PLACE): REASON`. Each excuses one finding, which must occur.
      args: More flags of `faux audit`.
      data: More files that the test reads.
      **kwargs: Those of cc_test. `shard_count` deals the operators out.
    """
    files = {"--examples": examples}
    if expected_failures:
        files["--expected"] = expected_failures
    cc_test(
        name = name,
        args = ["audit", "--verbose"] + ["%s=$(location %s)" % pair for pair in files.items()] + args,
        data = files.values() + data,
        deps = [library, Label("//cli:main")],
        **kwargs
    )
