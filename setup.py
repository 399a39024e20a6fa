"""Builds the extensions ``textmetrics._native`` and ``_cuda``; all else is in pyproject.toml.

TEXTMETRICS_WERROR=1 turns warnings into errors. TEXTMETRICS_BUILD_JOBS bounds the compilers
that run at once.

``_cuda`` is built if nvcc is found, and left out if that fails. TEXTMETRICS_CUDA=1 insists on it,
and TEXTMETRICS_CUDA=0 forbids it.
"""

import os
import shutil
import subprocess
import sys
import sysconfig
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from pybind11.setup_helpers import ParallelCompile, Pybind11Extension, build_ext
from setuptools import Extension, setup
from setuptools.errors import CompileError

ROOT = Path("csrc")
# csrc/common/isa.h leaves the levels of other architectures empty.
ISA_LEVELS = ("PORTABLE", "AVX2", "AVX512", "NEON")
CUDA = "textmetrics._cuda"
CUDA_BINDING = "csrc/bindings/cuda.cpp"
# One PTX serves both GPUs' machine code, and the driver compiles it for any later GPU.
CUDA_TARGETS = "arch=compute_80,code=[sm_80,sm_90,compute_80]"
STRICT = os.environ.get("TEXTMETRICS_WERROR") == "1"


def find_nvcc():
    home = os.environ.get("CUDA_HOME") or os.environ.get("CUDA_PATH")
    places = [f"{home}/bin/nvcc"] if home else []
    return next(
        filter(None, map(shutil.which, [*places, "nvcc", "/usr/local/cuda/bin/nvcc"])), None
    )


def run_nvcc(*arguments):
    """Returns what it printed."""
    command = [find_nvcc(), "-gencode", CUDA_TARGETS, *map(str, arguments)]
    try:
        done = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
    except OSError as error:
        raise CompileError(f"nvcc does not start: {error}") from error
    output = done.stdout.decode(errors="replace")
    if done.returncode:
        raise CompileError(f"{' '.join(command)}\n{output}")
    return output


class Build(build_ext):
    """Compiles each ``*.simd.cpp`` once per instruction-set level, and ``_cuda`` with nvcc."""

    def run(self):
        self.remove_old_cuda()
        super().run()

    def build_extensions(self):
        self.remove_old_cuda()
        super().build_extensions()

    def remove_old_cuda(self):
        """If it is forbidden or fails now, an older build must not pass for a new one. An in-place
        build has a copy in the package and, while it builds, one in the build folder."""
        Path(self.get_ext_fullpath(CUDA)).unlink(missing_ok=True)

    def build_extension(self, ext):
        if ext.name == CUDA:
            return self.build_cuda(ext)
        plain = [name for name in ext.sources if not name.endswith(".simd.cpp")]
        simd = [name for name in ext.sources if name.endswith(".simd.cpp")]
        declared = ext.sources
        ext.sources = plain + [self.unit(name, level) for name in simd for level in ISA_LEVELS]
        try:
            super().build_extension(ext)
        finally:
            ext.sources = declared

    def build_cuda(self, ext):
        folder, target = Path(self.build_temp, "cuda"), Path(self.get_ext_fullpath(ext.name))
        for path in (folder, target.parent):
            path.mkdir(parents=True, exist_ok=True)
        options = ["-std=c++17", "-O3", f"-I{ROOT}", f"-I{sysconfig.get_path('include')}"]
        options += ["-Xcompiler=-fPIC,-fvisibility=hidden,-Wall,-Wextra", "--resource-usage"]
        options += ["-Werror=all-warnings", "-Xcompiler=-Werror"] if STRICT else []
        objects = [folder / f"{Path(source).name}.o" for source in ext.sources]

        def compile_one(source, output):
            return run_nvcc(*options, "-c", source, "-o", output)

        jobs = int(os.environ.get("TEXTMETRICS_BUILD_JOBS", 0)) or os.cpu_count()
        with ThreadPoolExecutor(jobs) as pool:
            (folder / "resources.log").write_text(
                "".join(pool.map(compile_one, ext.sources, objects))
            )
        # The runtime is linked in and kept private, so the extension imports without a driver, and
        # does not meet PyTorch's own copy.
        linking = ["--shared", "--cudart=static", "-Xlinker=--exclude-libs=ALL"]
        # Where NVIDIA's wheels keep it; a toolkit's nvcc looks in lib64.
        linking.append(f"-L{Path(find_nvcc()).resolve().parents[1] / 'lib'}")
        run_nvcc(*linking, *objects, "-o", target)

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


class BuildOnlyCuda(Build):
    description = "build only the CUDA extension"

    def run(self):
        self.extensions = [ext for ext in self.extensions if ext.name == CUDA]
        super().run()


def files(pattern):
    return sorted(path.as_posix() for path in ROOT.rglob(pattern))


def cuda_extensions():
    wanted = os.environ.get("TEXTMETRICS_CUDA", "")
    if wanted not in ("", "0", "1"):
        sys.exit(f"TEXTMETRICS_CUDA={wanted} is not valid; give 1 or 0, or leave it unset")
    if wanted == "1" and not find_nvcc():
        sys.exit("TEXTMETRICS_CUDA=1, but there is no nvcc; put it on the PATH, or set CUDA_HOME")
    if wanted == "0" or not find_nvcc():
        return []
    return [Extension(CUDA, [*files("*.cu"), CUDA_BINDING], optional=wanted != "1")]


flags = ["-O3", "-g0", "-Wall", "-Wextra", "-pthread", "-fno-math-errno", "-ffp-contract=fast"]
# Python's own flags include -fwrapv, which blocks loop optimisations.
flags.append("-fno-wrapv")
if STRICT:
    flags.append("-Werror")

ParallelCompile("TEXTMETRICS_BUILD_JOBS").install()
setup(
    ext_modules=[
        Pybind11Extension(
            "textmetrics._native",
            [name for name in files("*.cpp") if name != CUDA_BINDING],
            depends=files("*.h") + files("*.simd.cpp"),
            include_dirs=[str(ROOT)],
            cxx_std=17,
            extra_compile_args=flags,
            extra_link_args=["-pthread"],
        ),
        *cuda_extensions(),
    ],
    cmdclass={"build_ext": Build, "build_cuda": BuildOnlyCuda},
)
