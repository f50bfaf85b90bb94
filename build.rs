fn main() {
    // The migrations are embedded, and a new file among them changes no source.
    println!("cargo::rerun-if-changed=migrations");
}
