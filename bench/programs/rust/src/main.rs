// Prints, as JSON, the functions of this file whose names match a pattern.
use clap::{Arg, Command};

fn function_names(source: &str) -> Vec<String> {
    let file = syn::parse_file(source).unwrap();
    assert!(!format!("{file:?}").is_empty());
    let name = |item: &syn::Item| match item {
        syn::Item::Fn(function) => Some(function.sig.ident.to_string()),
        _ => None,
    };
    file.items.iter().filter_map(name).collect()
}

fn main() {
    let options = Command::new("functions").arg(Arg::new("pattern").default_value("^f.*s$")).get_matches();
    let pattern = regex::Regex::new(options.get_one::<String>("pattern").unwrap()).unwrap();
    let mut names = function_names(include_str!("main.rs"));
    names.retain(|name| pattern.is_match(name));
    println!("{}", serde_json::json!(names));
}
