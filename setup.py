"""Builds the Cython loops, and the C micro-kernels once for each instruction set.

FSIC_FAST_OPENMP=0 builds without threads. FSIC_FAST_WERROR=1 makes warnings errors.
"""

import os
import sysconfig
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from Cython.Build import cythonize
from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext
from setuptools.errors import CompileError, LinkError

CORE = Path("fsic_fast/_core")
# Cython's memoryview code goes here once; a copy in each module would triple the build time.
SHARED = "fsic_fast._core._cyutility"
C_FILES = sorted(path.as_posix() for path in Path("csrc").iterdir())

# Name: (doubles in a vector, flags).
BASELINE = {"baseline": (2, [])}
X86_TARGETS = {
    "avx2": (4, ["-mavx2", "-mfma"]),
    "avx512": (8, ["-mavx512f", "-mavx512dq", "-mfma", "-mprefer-vector-width=512"]),
}
# -O3 is repeated because CFLAGS replaces Python's own flags. -ffast-math stays
# out: it would turn on flush-to-zero for the whole process and hide NaN.
GCC_FLAGS = ["-O3", "-g0", "-fno-math-errno", "-ffp-contract=fast", "-Wall"]
OPENMP_PROBE = "#include <omp.h>\nint main(void) { return omp_get_max_threads() < 1; }\n"


class BuildExtensions(build_ext):
    """Adds the compiler's flags, OpenMP where it works, and the micro-kernels."""

    def build_extensions(self) -> None:
        is_msvc = self.compiler.compiler_type == "msvc"
        flags = ["/O2", "/std:c11"] if is_msvc else list(GCC_FLAGS)
        if os.environ.get("FSIC_FAST_WERROR") == "1":
            flags.append("/WX" if is_msvc else "-Werror")
        openmp = self.working_flags(["/openmp" if is_msvc else "-fopenmp"])
        for extension in self.extensions:
            extension.extra_compile_args = flags + openmp
            extension.extra_link_args = [] if is_msvc else openmp
            if extension.name.endswith("._runtime"):
                extension.extra_objects = self.compile_kernels(flags, is_msvc)
        self.parallel = self.parallel or True
        super().build_extensions()

    def working_flags(self, openmp: list[str]) -> list[str]:
        """Return the OpenMP flags if a program builds with them, else none."""
        if os.environ.get("FSIC_FAST_OPENMP") == "0":
            return []
        with tempfile.TemporaryDirectory() as folder:
            source = Path(folder, "probe.c")
            source.write_text(OPENMP_PROBE)
            try:
                objects = self.compiler.compile([str(source)], folder, extra_postargs=openmp)
                self.compiler.link_shared_object(objects, "probe", folder, extra_postargs=openmp)
            except (CompileError, LinkError):
                self.warn("OpenMP is not available: fsic_fast will use one thread")
                return []
        return openmp

    def compile_kernels(self, flags: list[str], is_msvc: bool) -> list[str]:
        is_x86 = not is_msvc and sysconfig.get_platform().endswith("x86_64")
        flags = flags if is_msvc else [*flags, "-Wextra"]
        objects = self.compiler.compile(
            ["csrc/dispatch.c"],
            self.build_temp,
            macros=[("FSIC_X86_TARGETS", "1")] if is_x86 else [],
            extra_postargs=flags,
        )
        targets = BASELINE | (X86_TARGETS if is_x86 else {})

        def compile_target(name: str) -> str:
            lanes, target_flags = targets[name]
            [compiled] = self.compiler.compile(
                ["csrc/target.c"],
                str(Path(self.build_temp, name)),
                macros=[("FSIC_TARGET", name), ("FSIC_LANES", str(lanes))],
                extra_postargs=flags + target_flags,
            )
            return compiled

        with ThreadPoolExecutor() as pool:
            return [*objects, *pool.map(compile_target, targets)]


extensions = [
    Extension(
        f"fsic_fast._core.{source.stem}",
        [source.as_posix()],
        include_dirs=["."],
        depends=C_FILES if source.stem == "_runtime" else ["csrc/kernels.h"],
    )
    for source in sorted(CORE.glob("*.pyx"))
]
setup(
    cmdclass={"build_ext": BuildExtensions},
    ext_modules=cythonize(
        [Extension(SHARED, []), *extensions],
        shared_utility_qualified_name=SHARED,
        build_dir="build/cython",
        compiler_directives={
            "language_level": 3,
            "boundscheck": False,
            "wraparound": False,
            "initializedcheck": False,
            "cdivision": True,
        },
    ),
)
