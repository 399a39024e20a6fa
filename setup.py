"""Builds the extension ``textmetrics._native``; all other settings are in pyproject.toml.

TEXTMETRICS_WERROR=1 turns warnings into errors. TEXTMETRICS_BUILD_JOBS bounds the compilers
that run at once.
"""

import os
from pathlib import Path

from pybind11.setup_helpers import ParallelCompile, Pybind11Extension, build_ext
from setuptools import setup

ROOT = Path("csrc")
# csrc/common/isa.h leaves the levels of other architectures empty.
ISA_LEVELS = ("PORTABLE", "AVX2", "AVX512", "NEON")


class BuildPerIsaLevel(build_ext):
    """Compiles each ``*.simd.cpp`` once per instruction-set level."""

    def build_extension(self, ext):
        plain = [name for name in ext.sources if not name.endswith(".simd.cpp")]
        simd = [name for name in ext.sources if name.endswith(".simd.cpp")]
        declared = ext.sources
        ext.sources = plain + [self.unit(name, level) for name in simd for level in ISA_LEVELS]
        try:
            super().build_extension(ext)
        finally:
            ext.sources = declared

    def unit(self, source, level):
        relative = Path(source).relative_to(ROOT)
        path = Path(self.build_temp, "simd", level.lower(), relative)
        text = (
            f'#define TM_LEVEL TM_LEVEL_{level}\n#include "common/isa.h"\n'
            f'#if TM_HAS_{level}\n#include "{relative.as_posix()}"\n#endif\n'
        )
        if not path.is_file() or path.read_text() != text:
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(text)
        return str(path)


def files(pattern):
    return sorted(path.as_posix() for path in ROOT.rglob(pattern))


flags = ["-O3", "-g0", "-Wall", "-Wextra", "-pthread", "-fno-math-errno", "-ffp-contract=fast"]
# Python's own flags include -fwrapv, which blocks loop optimisations.
flags.append("-fno-wrapv")
if os.environ.get("TEXTMETRICS_WERROR") == "1":
    flags.append("-Werror")

ParallelCompile("TEXTMETRICS_BUILD_JOBS").install()
setup(
    ext_modules=[
        Pybind11Extension(
            "textmetrics._native",
            files("*.cpp"),
            depends=files("*.h") + files("*.simd.cpp"),
            include_dirs=[str(ROOT)],
            cxx_std=17,
            extra_compile_args=flags,
            extra_link_args=["-pthread"],
        )
    ],
    cmdclass={"build_ext": BuildPerIsaLevel},
)
