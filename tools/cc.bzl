"""The C++ rules, with the project's warnings."""

load("@rules_cc//cc:defs.bzl", "cc_binary", "cc_library", "cc_test")

_WARNINGS = [
    "-Wall",
    "-Wextra",
    "-Werror",
    # Designated initializers leave fields to their defaults on purpose.
    "-Wno-missing-field-initializers",
    # GCC 12 reports these falsely in inlined library code.
    "-Wno-array-bounds",
    "-Wno-maybe-uninitialized",
    "-Wno-restrict",
    "-Wno-stringop-overflow",
    "-Wno-stringop-overread",
]

# Optimizing test code would take longer than running it.
UNOPTIMIZED = ["-O0", "-U_FORTIFY_SOURCE"]

def faux_library(name, copts = [], **kwargs):
    cc_library(name = name, copts = _WARNINGS + copts, **kwargs)

def faux_binary(name, copts = [], **kwargs):
    cc_binary(name = name, copts = _WARNINGS + copts, **kwargs)

def faux_test(name, copts = UNOPTIMIZED, deps = [], **kwargs):
    cc_test(
        name = name,
        copts = _WARNINGS + copts,
        deps = deps + ["@toolchain//:gtest_main"],
        **kwargs
    )
