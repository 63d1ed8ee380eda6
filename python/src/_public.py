"""The public names for running programs on fake tensors."""

from fauxtensor._dry_run.block import DryRun, dry_run
from fauxtensor._modes import CrossRefMode, FakeMode, is_fake
from fauxtensor._profile import Profile, profile
from fauxtensor._scopes import suspend

__all__ = [
    "CrossRefMode",
    "DryRun",
    "FakeMode",
    "Profile",
    "dry_run",
    "is_fake",
    "profile",
    "suspend",
]
