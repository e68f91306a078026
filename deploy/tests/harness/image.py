"""Building and running the real Dockerfile with buildah, on bases made of this machine's own files."""

import json
import os
import shutil
import subprocess
import sysconfig
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from harness import DEPLOY, ROOT, Json
from harness.programs import run

# What the real runtime base has for a program to link against. The binary must need no other library.
LIBRARIES = ["libc.so.6", "libm.so.6", "libgcc_s.so.1", "libssl.so.3", "libcrypto.so.3", "libz.so.1", "libzstd.so.1"]
PUBLIC_ROOTS = Path("/etc/ssl/certs/ca-certificates.crt")
TOOL_FOLDERS = ["/bin", "/lib", "/lib64", "/etc/alternatives"]
TOOL_FOLDERS += [f"/usr/{name}" for name in ("bin", "include", "lib", "lib64", "libexec", "share")]
BUILD_SECONDS = 1200


class Builder:
    """Keeps its images and containers in a folder of its own."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.command = ["buildah", f"--root={folder}/storage", f"--runroot={folder}/run", "--storage-driver=vfs"]
        self.environment = {**os.environ, "BUILDAH_ISOLATION": "chroot", "TMPDIR": str(folder)}

    def buildah(self, *arguments: str | Path) -> str:
        return run(*self.command, *arguments, env=self.environment, seconds=BUILD_SECONDS).strip()

    def add_base(self, name: str, files: list[Path], variables: Mapping[str, str]) -> None:
        root = self.folder / name
        (root / "tmp").mkdir(parents=True)
        for file in files:
            copy = root / file.relative_to("/")
            copy.parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(file, copy)
        container = self.buildah("from", "scratch")
        self.buildah("copy", container, root, "/")
        self.buildah("config", *[f"--env={key}={value}" for key, value in variables.items()], container)
        self.buildah("commit", "--rm", container, name)

    def build(self) -> None:
        """A debug build, which takes the libraries that the checkout has compiled already."""
        toolchain = run("rustc", "--print", "sysroot").strip()
        cargo_home = os.environ.get("CARGO_HOME", str(Path.home() / ".cargo"))
        metadata = run("cargo", "metadata", "--no-deps", "--format-version=1", "--manifest-path", ROOT / "Cargo.toml")
        compiled = json.loads(metadata)["build_directory"]
        variables = {
            "PATH": f"{toolchain}/bin:/usr/bin",
            "CARGO_HOME": cargo_home,
            "CARGO_NET_OFFLINE": "true",
            "CARGO_INCREMENTAL": "0",
            "CARGO_BUILD_BUILD_DIR": compiled,
            # With a wrapper our own crates get other hashes, so they are compiled from what the image was given.
            "RUSTC_WORKSPACE_WRAPPER": "/usr/bin/env",
        }
        self.add_base("build-base", [], variables)
        self.add_base("runtime-base", runtime_files(), {"PATH": "/usr/local/bin"})
        volumes = [f"{folder}:{folder}:ro" for folder in [*TOOL_FOLDERS, toolchain] if Path(folder).exists()]
        volumes += [f"{folder}:{folder}" for folder in (cargo_home, compiled)]
        arguments = ["BUILD_IMAGE=localhost/build-base", "RUNTIME_IMAGE=localhost/runtime-base", "PROFILE=debug"]
        options = [f"--volume={volume}" for volume in volumes] + [f"--build-arg={each}" for each in arguments]
        self.buildah("build", "--pull-never", "--tag=carteiro", *options, "--file", DEPLOY / "Dockerfile", ROOT)

    def configuration(self) -> Json:
        configuration: Json = json.loads(self.buildah("inspect", "--type=image", "carteiro"))["OCIv1"]["config"]
        return configuration

    @contextmanager
    def container(self, variables: Mapping[str, str]) -> Iterator[None]:
        """Runs the image's own command, as the image's own user."""
        container, image = self.buildah("from", "--pull-never", "carteiro"), self.configuration()
        options = [f"--env={key}={value}" for key, value in variables.items()]
        command = [*self.command, "run", *options, container, "--", *image["Entrypoint"], *image["Cmd"]]
        process = subprocess.Popen(command, stdin=subprocess.DEVNULL, env=self.environment)
        try:
            yield
        finally:
            process.terminate()
            process.wait(timeout=120)


def runtime_files() -> list[Path]:
    folder = Path("/lib") / sysconfig.get_config_var("MULTIARCH")
    (loader,) = [Path(word) for word in run("ldd", "/bin/sh").split() if "/ld-linux" in word]
    return [loader, PUBLIC_ROOTS, *[folder / name for name in LIBRARIES]]


@contextmanager
def build_image(folder: Path) -> Iterator[Builder]:
    builder = Builder(folder)
    try:
        builder.build()
        yield builder
    finally:
        builder.buildah("rm", "--all")
        builder.buildah("rmi", "--all", "--force")
