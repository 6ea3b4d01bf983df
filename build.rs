fn main() {
    // The built-in components are embedded, and the compiler does not see a file being added.
    println!("cargo::rerun-if-changed=components");
}
