//! Says what to install if libclang is missing. The SQL parser's build needs it, and would fail
//! later, with a panic that does not say.

const ADVICE: &str = "\
Building Unlatch needs libclang, to generate the SQL parser's bindings. Install it and try again:

    Debian, Ubuntu   sudo apt install libclang-dev
    Fedora, RHEL     sudo dnf install clang-devel
    Arch             sudo pacman -S clang

Or set LIBCLANG_PATH to a directory that has libclang.so. In a checkout, `make` fetches it without root.";

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    if let Err(cause) = clang_sys::load() {
        for line in ADVICE.lines().chain(["", &cause]) {
            println!("cargo::error={line}");
        }
    }
}
