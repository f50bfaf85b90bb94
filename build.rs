fn main() {
    // These are embedded, and a new file among them changes no source.
    for folder in ["migrations", "locales", "static"] {
        println!("cargo::rerun-if-changed={folder}");
    }
}
