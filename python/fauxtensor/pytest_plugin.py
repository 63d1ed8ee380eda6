"""`pytest --faux-audit=NAMESPACE` audits a library's operators on the calls that its tests make.

Pytest loads this in every run, so it imports neither torch nor Faux until the flag is given. The
wheel registers a copy from outside the package for the same reason.
"""

import pytest


def pytest_addoption(parser: pytest.Parser) -> None:
    add = parser.getgroup("faux", "audits of operators").addoption
    add(
        "--faux-audit",
        action="append",
        default=[],
        metavar="NAMESPACE",
        help="audit the operators of this namespace on the calls that the tests make",
    )
    add(
        "--faux-audit-expected",
        metavar="FILE",
        help="known findings, as `OP FIELD: REASON`; each must occur",
    )
    add("--faux-audit-update", action="store_true", help="make that file list what this run finds")
    add(
        "--faux-audit-examples",
        type=int,
        default=3,
        metavar="N",
        help="the most calls to audit for each operator (3)",
    )
    add(
        "--faux-audit-subject",
        choices=["faux", "symbolic", "meta", "torch"],
        default="faux",
        help="whose answers are set beside the real kernel's (faux)",
    )
    for flag, text in [("pin", "do not vary it"), ("pin-values", "keep its values and sizes")]:
        add(f"--faux-audit-{flag}", action="append", default=[], metavar="[OP:]ARG", help=text)
    add(
        "--faux-audit-accepts-invalid",
        choices=["finding", "note"],
        default="finding",
        help="for a fake kernel that accepts what the real one rejects (finding)",
    )
    add("--faux-audit-strict", action="store_true", help="make each warning an error")
    add("--faux-audit-no-gradients", action="store_true", help="leave out finite differences")
    add(
        "--faux-audit-timeout",
        type=float,
        default=60,
        metavar="SECONDS",
        help="a call that takes longer has hung (60)",
    )
    add("--faux-audit-show-output", action="store_true", help="show what audited kernels print")
    add("--faux-audit-json", metavar="FILE", help="also write the results there")
    add("--faux-derive", metavar="FILE", help="write the fake kernels that are missing there")
    add(
        "--faux-derive-seconds",
        type=float,
        default=60,
        metavar="SECONDS",
        help="the limit for the derivation of one kernel (60)",
    )


def pytest_configure(config: pytest.Config) -> None:
    if config.option.faux_audit:
        from fauxtensor._audit.pytest_session import AuditSession

        config.pluginmanager.register(AuditSession(config), "faux-audit")
    elif config.option.faux_audit_update:
        raise pytest.UsageError("--faux-audit-update needs --faux-audit=NAMESPACE")
    if config.option.faux_derive:
        from fauxtensor._audit.pytest_derivations import DerivationSession

        config.pluginmanager.register(DerivationSession(config), "faux-derive")
