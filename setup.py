"""Builds the Cython loops, and the C micro-kernels once for each instruction set.

FSIC_FAST_OPENMP=0 builds without threads. FSIC_FAST_WERROR=1 makes warnings errors.
"""

import os
import shutil
import subprocess
import sys
import sysconfig
import tempfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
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
CODE_FLAGS = ["-O3", "-fno-math-errno", "-ffp-contract=fast"]
GCC_FLAGS = [*CODE_FLAGS, "-g0", "-Wall"]
# The headers and the library of libomp: from Homebrew on Apple silicon and on Intel, and MacPorts.
LIBOMP_PLACES = [
    ("/opt/homebrew/opt/libomp/include", "/opt/homebrew/opt/libomp/lib"),
    ("/usr/local/opt/libomp/include", "/usr/local/opt/libomp/lib"),
    ("/opt/local/include/libomp", "/opt/local/lib/libomp"),
]
OPENMP_PROBE = "#include <omp.h>\nint main(void) { return omp_get_max_threads() < 1; }\n"


class BuildExtensions(build_ext):
    """Adds the compiler's flags, OpenMP where it works, and the micro-kernels."""

    @property
    def is_msvc(self) -> bool:
        return self.compiler.compiler_type == "msvc"

    def build_extensions(self) -> None:
        flags = ["/O2", "/std:c11"] if self.is_msvc else list(GCC_FLAGS)
        if os.environ.get("FSIC_FAST_WERROR") == "1":
            flags.append("/WX" if self.is_msvc else "-Werror")
        openmp_compile, openmp_link = self.openmp_flags()
        for extension in self.extensions:
            extension.extra_compile_args = flags + openmp_compile
            extension.extra_link_args = openmp_link
            if extension.name.endswith("._runtime"):
                extension.extra_objects = self.compile_kernels(flags)
        self.parallel = self.parallel or True
        super().build_extensions()

    def openmp_flags(self) -> tuple[list[str], list[str]]:
        """Return the first flags for compiling and linking that build an OpenMP program."""
        if os.environ.get("FSIC_FAST_OPENMP") == "0":
            return [], []
        candidates = [(["/openmp"], [])] if self.is_msvc else [(["-fopenmp"], ["-fopenmp"])]
        if sys.platform == "darwin":
            candidates += apple_openmp_flags()
        with tempfile.TemporaryDirectory() as folder:
            source = Path(folder, "probe.c")
            source.write_text(OPENMP_PROBE)
            for compiling, linking in candidates:
                with suppress(CompileError, LinkError):
                    objects = self.compiler.compile([str(source)], folder, extra_postargs=compiling)
                    self.compiler.link_shared_object(
                        objects, "probe", folder, extra_postargs=linking
                    )
                    return compiling, linking
        self.warn("OpenMP is not available: fsic_fast will use one thread")
        return [], []

    def compile_kernels(self, flags: list[str]) -> list[str]:
        is_x86 = sysconfig.get_platform().endswith(("x86_64", "amd64"))
        clang_cl = self.find_clang_cl() if self.is_msvc and is_x86 else None
        if self.is_msvc and not clang_cl:
            self.warn("without clang-cl on x86-64, the kernels of fsic_fast will be scalar code")
            is_x86 = False
        flags = flags if self.is_msvc else [*flags, "-Wextra"]
        objects = self.compiler.compile(
            ["csrc/dispatch.c"],
            self.build_temp,
            macros=[("FSIC_X86_TARGETS", "1")] if is_x86 else [],
            extra_postargs=flags,
        )
        targets = BASELINE | (X86_TARGETS if is_x86 else {})

        def compile_target(name: str) -> str:
            lanes, target_flags = targets[name]
            target_flags = [f"-DFSIC_TARGET={name}", f"-DFSIC_LANES={lanes}", *target_flags]
            folder = Path(self.build_temp, name)
            if clang_cl:
                return compile_with_clang_cl(clang_cl, folder, target_flags)
            [compiled] = self.compiler.compile(
                ["csrc/target.c"], str(folder), extra_postargs=flags + target_flags
            )
            return compiled

        with ThreadPoolExecutor() as pool:
            return [*objects, *pool.map(compile_target, targets)]

    def find_clang_cl(self) -> str | None:
        """Look on the PATH, and beside MSVC, where the installer of Visual Studio puts it."""
        if not self.compiler.initialized:
            self.compiler.initialize()
        beside = (folder / "Llvm/x64/bin/clang-cl.exe" for folder in Path(self.compiler.cc).parents)
        return shutil.which("clang-cl") or next((str(p) for p in beside if p.exists()), None)


def apple_openmp_flags() -> list[tuple[list[str], list[str]]]:
    """Apple's driver refuses -fopenmp, but its compiler takes it, given a libomp from elsewhere."""
    compiling, linking = ["-Xpreprocessor", "-fopenmp"], ["-lomp"]
    # Python's own environment comes first: in conda's, other packages load that very libomp.
    places = [(f"{sys.base_prefix}/include", f"{sys.base_prefix}/lib"), *LIBOMP_PLACES]
    return [(compiling, linking)] + [
        ([*compiling, f"-I{include}"], [f"-L{lib}", f"-Wl,-rpath,{lib}", *linking])
        for include, lib in places
        if Path(include, "omp.h").exists()
    ]


def compile_with_clang_cl(clang_cl: str, folder: Path, target_flags: list[str]) -> str:
    """MSVC has no vector types. clang-cl has, and MSVC links its objects."""
    folder.mkdir(parents=True, exist_ok=True)
    compiled = str(folder / "target.obj")
    flags = [f"/clang:{flag}" for flag in (*CODE_FLAGS, *target_flags)]
    command = [clang_cl, "/nologo", "/c", "/O2", "/MD", *flags, f"/Fo{compiled}", "csrc/target.c"]
    subprocess.run(command, check=True)
    return compiled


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
