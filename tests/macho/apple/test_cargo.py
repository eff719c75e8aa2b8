"""Cargo, which runs the linker itself. Rust's libraries for Apple's targets come with Apple's tools."""

import pytest
from mac_toolchain import both_architectures
from toolchain import LIGATE


@pytest.mark.needs_apple
@pytest.mark.ligate_only
@both_architectures
def test_cargo_cross_links_under_ligate_run(mac):
    mac.write("Cargo.toml", '[package]\nname = "seven"\nversion = "1.0.0"\nedition = "2021"\n')
    mac.write("src/main.rs", "fn main() { std::process::exit(7) }")
    mac.write(".cargo/config.toml", '[build]\nrustflags = ["-L.", "-Clink-arg=-Wl,-rpath,/opt/seven"]\n')
    mac.tbd("libiconv.tbd", install_name="/usr/lib/libiconv.2.dylib")
    target = {"arm64": "aarch64", "x86_64": "x86_64"}[mac.arch] + "-apple-darwin"
    command = LIGATE, "run", mac.workloads / "rust/bin/cargo", "build", "--offline", f"--target={target}"
    mac.run(*command, SDKROOT=mac.sdk, RUSTC=mac.apple_tool("rustc"), CARGO_TARGET_DIR="target").check()
    program = mac.open(f"target/{target}/debug/seven")
    assert program.command("LC_RPATH")["path"] == "/opt/seven"
    assert program.imports["_exit"] == "libSystem"
