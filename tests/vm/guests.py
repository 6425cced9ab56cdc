"""Debian's own kernels in QEMU, with busybox and the static rec."""

import platform
import re
import shutil
from pathlib import Path

import pytest
from harness import BUILD, ROOT, locked, make, need, run

HERE = Path(__file__).parent


def arm64(cpu):
    return {
        "arch": "arm64", "recorder": "static-arm64/rec", "compiler": "aarch64-linux-gnu-gcc",
        "flags": ["-mbranch-protection=pac-ret"], "ports": "console=ttyAMA0 RESULTS=ttyS0",
        "qemu": ["qemu-system-aarch64", "-machine", "virt", "-cpu", cpu, "-serial", "file:console",
                 "-device", "pci-serial,chardev=results"]}


MACHINES = {
    "amd64": {
        "arch": "amd64", "recorder": "static/rec", "compiler": "gcc", "flags": [],
        "ports": "console=ttyS0 RESULTS=ttyS1",
        "qemu": ["qemu-system-x86_64", "-serial", "file:console", "-serial", "chardev:results"]},
    "arm64": arm64("cortex-a57"),
    "arm64-sve": arm64("max,pauth-impdef=on"),
}


def debian_files(arch, name, sign, *packages):
    """A folder with these packages, downloaded unless it has the file `sign`, never installed."""
    folder = BUILD / "vm" / name
    with locked(folder):
        if not list(folder.glob(sign)):
            run(ROOT / "tests/packages/sysroot.sh", arch, folder, *packages)
    return folder


def kernel_files(arch):
    depends = run("apt-cache", "depends", "linux-image-cloud-amd64", status=None).stdout
    found = re.search(r"Depends: linux-image-(\S+)-amd64", depends)
    if not found:
        pytest.skip("apt does not know Debian's kernels")
    kernel = f"boot/vmlinuz-{found[1]}-{arch}"
    folder = debian_files(arch, arch, kernel, "busybox-static", f"linux-image-{found[1]}-{arch}")
    return folder / kernel, next(folder.glob("**/bin/busybox"))


def release_of(guest):
    return (guest / "kernel").resolve().name.removeprefix("vmlinuz-")


def prepare(machine, folder, script):
    """Make root/ in the folder, for a guest that runs the script, and return it."""
    if platform.machine() != "x86_64":
        pytest.skip("the guests' programs are built on x86-64")
    need(machine["qemu"][0], machine["compiler"], "cpio", "apt-get")
    kernel, busybox = kernel_files(machine["arch"])
    (folder / "kernel").symlink_to(kernel)
    root = folder / "root"
    (root / "bin").mkdir(parents=True)
    shutil.copy(busybox, root / "bin")
    (root / "bin/sh").symlink_to("busybox")
    shutil.copy(HERE / "init.sh", root / "init")
    shutil.copy(HERE / script, root / "record.sh")
    shutil.copy(make(machine["recorder"]), root)
    return root


def boot(machine, folder, cpus=1, parameters=""):
    """Run the guest, and put what it recorded into out/."""
    run("sh", "-c", "find . | cpio --quiet -o -H newc >../initramfs", cwd=folder / "root")

    # The guest's clock counts instructions, so it does not matter how busy this machine is.
    # QEMU cannot start a second CPU that way.
    cpu_options = ["-icount", 0] if cpus == 1 else ["-smp", cpus]
    run(*machine["qemu"], "-accel", "tcg", *cpu_options, "-m", 512, "-nodefaults",
        "-display", "none", "-no-reboot", "-kernel", "kernel", "-initrd", "initramfs",
        "-append", f"{machine['ports']} quiet panic=-1 {parameters}",
        "-chardev", "file,id=results,path=out.tar.gz", cwd=folder)
    print((folder / "console").read_text(errors="replace"))
    (folder / "out").mkdir()
    run("tar", "-xzf", "out.tar.gz", "-C", "out", cwd=folder)
