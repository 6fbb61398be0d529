"""Skips a test whose program is not installed."""

import shutil

import pytest


def need(jail, program):
    if not shutil.which(program, path=jail.env["PATH"]):
        pytest.skip(f"{program} is not installed")
