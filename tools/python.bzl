"""Tests that run the toolchain's Python, with fauxtensor importable."""

def python_test(name, data = [], **kwargs):
    # Bazel's own Python rules would want the network.
    # buildifier: disable=native-sh-test
    native.sh_test(
        name = name,
        srcs = ["//tools:run_python.sh"],
        data = data + ["//python:fauxtensor"],
        **kwargs
    )

def pytest_test(name, src, args = [], data = [], **kwargs):
    python_test(
        name = name,
        args = ["-m", "pytest", "-q", "-p", "no:cacheprovider", "$(location %s)" % src] + args,
        data = data + [src],
        **kwargs
    )

# buildifier: disable=unnamed-macro
def pytest_tests(with_models = [], **kwargs):
    """Declares NAME_test for each test_NAME.py of the folder.

    Args:
      with_models: The files that need the packages of `./dev models`.
      **kwargs: Those of pytest_test.
    """
    for path in native.glob(["test_*.py"]):
        pytest_test(
            name = path[len("test_"):-len(".py")] + "_test",
            src = path,
            env = {"WITH_MODELS": "1"} if path in with_models else {},
            **kwargs
        )
