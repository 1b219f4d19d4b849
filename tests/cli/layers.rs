//! Holds the code in `src/` to the layer table in `docs/architecture.md`.
//!
//! Test code is exempt, since it may drive one layer with another, such as the simulator.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

use proc_macro2::{Delimiter, TokenStream, TokenTree};

/// For each layer, the layers that it may use.
type Table = BTreeMap<String, BTreeSet<String>>;

fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR"))
}

fn table() -> Table {
    let page = fs::read_to_string(root().join("docs/architecture.md")).unwrap();
    let rows = page.lines().skip_while(|line| !line.starts_with("| `src/` |")).skip(2);
    let rows: Vec<(&str, &str)> = rows
        .take_while(|line| line.starts_with('|'))
        .map(|line| line.trim_matches('|').split('|').map(str::trim).collect::<Vec<_>>())
        .map(|cells| (cells[0].trim_matches(['`', '/']), cells[cells.len() - 1]))
        .collect();
    let layers: Vec<&str> = rows.iter().map(|&(layer, _)| layer).collect();
    let row = |(index, &(layer, may_use)): (usize, &(&str, &str))| {
        let allowed = match may_use {
            "nothing" => Vec::new(),
            "all above" => layers[..index].to_vec(),
            "everything" => layers.clone(),
            list => list.split(", ").collect(),
        };
        assert!(allowed.iter().all(|name| layers.contains(name)), "{layer} may use {may_use}?");
        (layer.to_owned(), allowed.into_iter().chain([layer]).map(String::from).collect())
    };
    rows.iter().enumerate().map(row).collect()
}

/// What one module takes from the root of the crate, and the modules that it declares.
#[derive(Default)]
struct Scan {
    used: BTreeSet<String>,
    /// The modules that have files of their own, relative to this module's folder.
    children: Vec<PathBuf>,
}

impl Scan {
    /// `depth` is how many `super`s lead from the source's module to the root of the crate.
    fn of(source: &str, depth: usize) -> Self {
        let mut scan = Self::default();
        scan.read(source.parse().unwrap(), depth, Path::new(""));
        scan
    }

    /// Reads tokens rather than a syntax tree, so that the arguments of macros are seen too.
    fn read(&mut self, stream: TokenStream, depth: usize, folder: &Path) {
        let tokens: Vec<TokenTree> = stream.into_iter().collect();
        let mut rest = &tokens[..];
        while let [first, after @ ..] = rest {
            rest = match (first, after) {
                (_, [attribute, item @ ..]) if is(first, "#") && is(attribute, "[cfg(test)]") => {
                    after_item(item)
                }
                (_, [name, body, after @ ..]) if is(first, "mod") => {
                    let path = folder.join(name.to_string());
                    match body {
                        TokenTree::Group(body) => self.read(body.stream(), depth + 1, &path),
                        _ => self.children.push(path),
                    }
                    after
                }
                (TokenTree::Group(group), _) => {
                    self.read(group.stream(), depth, folder);
                    after
                }
                _ if is(first, "crate") || is(first, "super") => {
                    self.follow(rest, depth);
                    let is_prefix = |token: &TokenTree| is(token, "super") || is(token, ":");
                    &after[after.iter().take_while(|token| is_prefix(token)).count()..]
                }
                _ => after,
            };
        }
    }

    /// Follows a path from a module at `depth`, and notes the names that it takes from the root.
    fn follow(&mut self, path: &[TokenTree], depth: usize) {
        match path {
            [first, colon, _, rest @ ..] if is(first, "crate") && is(colon, ":") => {
                self.follow(rest, 0);
            }
            [first, colon, _, rest @ ..] if is(first, "super") && is(colon, ":") => {
                self.follow(rest, depth.saturating_sub(1));
            }
            [TokenTree::Group(group), ..] => {
                let members: Vec<TokenTree> = group.stream().into_iter().collect();
                members.split(|token| is(token, ",")).for_each(|path| self.follow(path, depth));
            }
            [name, ..] if depth == 0 => _ = self.used.insert(name.to_string()),
            _ => {}
        }
    }
}

fn is(token: &TokenTree, text: &str) -> bool {
    let is_block = matches!(token, TokenTree::Group(it) if it.delimiter() != Delimiter::Bracket);
    !is_block && token.to_string().replace(' ', "") == text
}

/// The tokens after the first item, which ends with a semicolon or with a block.
fn after_item(tokens: &[TokenTree]) -> &[TokenTree] {
    let ends = |token: &TokenTree| match token {
        TokenTree::Group(group) => group.delimiter() == Delimiter::Brace,
        _ => is(token, ";"),
    };
    tokens.iter().position(ends).map_or(&[], |end| &tokens[end + 1..])
}

/// The forbidden uses in a module, such as `cycles/track`, and in all the modules below it.
fn violations(module: &Path, table: &Table) -> Vec<String> {
    let in_src = root().join("src").join(module);
    let files = [in_src.with_extension("rs"), in_src.join("mod.rs")];
    // The files that are shared with the shim lie outside `src/`, and use no other module.
    let Some(file) = files.iter().find(|file| file.exists()) else { return Vec::new() };
    let scan = Scan::of(&fs::read_to_string(file).unwrap(), module.iter().count());
    let allowed = &table[module.iter().next().unwrap().to_str().unwrap()];
    let own = scan.used.difference(allowed).map(|used| format!("{} uses {used}", module.display()));
    let below = scan.children.iter().flat_map(|child| violations(&module.join(child), table));
    own.chain(below).collect()
}

#[test]
fn every_module_uses_only_the_layers_that_its_row_allows() {
    let table = table();
    let declared = Scan::of(&fs::read_to_string(root().join("src/lib.rs")).unwrap(), 0).children;
    let layers: BTreeSet<PathBuf> = table.keys().map(PathBuf::from).collect();
    assert_eq!(BTreeSet::from_iter(declared), layers, "each layer needs a row in the table");
    let found: Vec<String> = layers.iter().flat_map(|layer| violations(layer, &table)).collect();
    assert!(found.is_empty(), "docs/architecture.md does not allow:\n{}", found.join("\n"));
}

#[test]
fn a_layer_that_is_taken_out_of_a_row_is_reported_in_nested_modules() {
    let mut table = table();
    table.get_mut("analysis").unwrap().remove("report");
    let found = violations(Path::new("analysis"), &table);
    assert!(found.contains(&"analysis/causes/rules uses report".to_owned()), "{found:?}");
}

#[test]
fn every_way_to_name_a_layer_is_seen_and_tests_and_text_are_not() {
    let source = r#"
        use crate::plain::Item;
        use crate::{grouped::{Item, inner}, second as other};
        use super::super::climbed::Item;
        use super::{sibling, super::climbed_in_group};
        #[cfg(test)]
        use crate::only_tested::{Item};
        pub(crate) fn run(_: crate::inline::Item) {
            println!("crate::quoted {}", crate::in_macro::ITEM); // crate::commented
        }
        #[cfg(test)]
        mod tests { use crate::only_tested; }
        mod nested { use super::super::sibling; use super::super::super::from_nested; }
    "#;
    let expected = "climbed climbed_in_group from_nested grouped in_macro inline plain second";
    assert_eq!(Vec::from_iter(Scan::of(source, 2).used).join(" "), expected);
}
