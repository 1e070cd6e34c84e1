"""The one thing that pyproject.toml cannot say: the C terminal, which Windows does without."""

import sys

from setuptools import setup

if sys.platform == "win32":
    setup()
else:
    setup(
        cffi_modules=["csrc/binding.py:ffi"],
        options={"bdist_wheel": {"py_limited_api": "cp310"}},
    )
