"""Copies binaries into a package's folder, with the shared libraries that they need in its subfolder lib.

Each library gets a name of its own, so that it never stands in for the system's in the rest of a process.
"""

import argparse
import hashlib
import re
import shutil
import subprocess
import sys
from pathlib import Path

# What the manylinux policies count on every Linux to have.
SYSTEM = re.compile(r"(ld-linux.*|ld-musl.*|libc\.musl.*|lib(c|m|dl|rt|pthread|mvec|gcc_s|stdc\+\+|z))\.so.*")


def output_of(*command: str | Path) -> str:
    done = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
    if done.returncode:
        sys.exit(f"{' '.join(map(str, command))} failed:\n{done.stdout}")
    return done.stdout


def copy_licence(library: Path, folder: Path) -> None:
    """Only Debian and its like have a place where it is sure to be."""
    if not shutil.which("dpkg-query"):
        return
    owner = subprocess.run(["dpkg-query", "--search", f"*/{library.name}"], capture_output=True, text=True).stdout
    package = owner.partition(":")[0]
    licence = Path("/usr/share/doc", package, "copyright")
    if package and licence.exists():
        shutil.copyfile(licence, folder / f"{package}.copyright")


def bundle(source: Path, target: Path, libraries: Path, no_icu: Path | None) -> None:
    shutil.copyfile(source, target)
    target.chmod(0o755)
    found = dict(re.findall(r"^\s*(\S+) => (/.*) \(0x", output_of("ldd", source), re.MULTILINE))
    for needed in output_of("patchelf", "--print-needed", source).split():
        if SYSTEM.fullmatch(needed):
            continue
        if needed not in found:
            sys.exit(f"{source} needs {needed}, which is not found")
        library = no_icu if no_icu and needed.startswith("libicu") else Path(found[needed]).resolve()
        name = f"{library.name.partition('.so')[0]}-{hashlib.sha256(library.read_bytes()).hexdigest()[:8]}.so"
        if not (libraries / name).exists():
            bundle(library, libraries / name, libraries, no_icu)
            output_of("patchelf", "--set-soname", name, libraries / name)
            copy_licence(library, libraries)
        output_of("patchelf", "--replace-needed", needed, name, target)
    output_of("patchelf", "--set-rpath", "$ORIGIN" if target.parent == libraries else "$ORIGIN/lib", target)


def bundle_all(binaries: list[Path], package: Path, no_icu: Path | None) -> bool:
    """Whether every symbol of the libraries is then found."""
    libraries = package / "lib"
    shutil.rmtree(libraries, ignore_errors=True)
    libraries.mkdir(parents=True)
    for binary in binaries:
        bundle(binary, package / binary.name, libraries, no_icu)
    return not any("undefined symbol" in output_of("ldd", "-r", library) for library in libraries.glob("libxml2*.so"))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("package", type=Path)
    parser.add_argument("binaries", type=Path, nargs="+")
    parser.add_argument("--no-icu", type=Path, help="a library to take the place of ICU, if it is enough for libxml2")
    arguments = parser.parse_args()
    if not shutil.which("patchelf"):
        sys.exit("patchelf is missing; `pip install patchelf` installs it")
    if not bundle_all(arguments.binaries, arguments.package, arguments.no_icu):
        bundle_all(arguments.binaries, arguments.package, None)


if __name__ == "__main__":
    main()
