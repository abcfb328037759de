"""What a test does when something it needs is not on this machine."""

import os
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]


def unavailable(reason):
    """Skip with a reason that says how to get the thing. Under CI=true, fail."""
    if os.environ.get("CI") == "true":
        pytest.fail(reason)
    pytest.skip(reason)


def shared_folder():
    folder = Path(os.environ.get("FORENOTE_SHARED", ROOT.parent / "shared")).resolve()
    if not (folder / "data").is_dir():
        unavailable(f"no real data in {folder}: set FORENOTE_SHARED to the folder that holds data/ and yardstick/")
    return folder
