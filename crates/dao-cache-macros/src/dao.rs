//! `#[dao]`: the struct, its constructor, and every method of the block.

use proc_macro2::{Span, TokenStream};
use quote::quote;
use syn::{Attribute, Error, Ident, ImplItem, ItemImpl, LitInt, Result, ext::IdentExt};

use crate::{
    method::Method,
    options::{LEVELS, Levels, Options},
    select::{Select, select_many},
    write::write,
};

const KINDS: [&str; 5] = ["select", "select_many", "insert", "update", "delete"];

pub fn expand(options: TokenStream, block: ItemImpl) -> Result<TokenStream> {
    let known = [&["table", "key", "source", "prefix", "version"][..], &LEVELS].concat();
    let options = Options::parse(options, Span::call_site(), &known)?;
    let table = options.name("table", "\"goods\"")?;
    let table = table.ok_or_else(|| Error::new(options.span, "name the table: add `table = \"goods\"`"))?;
    let key = options.name("key", "\"id\"")?.unwrap_or_else(|| "id".into());
    let source = options.name("source", "\"reports\"")?.unwrap_or_else(|| "default".into());
    let prefix = options.name("prefix", "\"goods\"")?.unwrap_or_else(|| table.clone());
    let version = options.value::<LitInt>("version", "2")?.map_or(Ok(1), |version| version.base10_parse::<u32>())?;
    let levels = options.levels(&Levels::default())?;
    let name = match (&*block.self_ty, &block.trait_) {
        (syn::Type::Path(path), None) if let Some(name) = path.path.get_ident() => name,
        _ => return Err(Error::new_spanned(&block.self_ty, "write `impl NameDao { … }`; the struct is generated")),
    };

    let (mut selects, mut others, mut untouched) = (Vec::new(), Vec::new(), Vec::new());
    for mut item in block.items {
        let kind = if let ImplItem::Fn(function) = &mut item { take_kind(&mut function.attrs)? } else { None };
        match (item, kind) {
            (ImplItem::Fn(function), Some(kind)) if kind.path().is_ident("select") => {
                selects.push(Select::new(Method::new(function)?, &kind, &levels)?);
            }
            (ImplItem::Fn(function), Some(kind)) => others.push((Method::new(function)?, kind)),
            (item, _) => untouched.push(item),
        }
    }
    let mut columns: Vec<&Ident> = selects.iter().filter_map(|select| Some(&select.by.as_ref()?.column)).collect();
    columns.sort();
    columns.dedup();
    let labels = columns.iter().map(|column| column.unraw().to_string());
    let whole_table = selects.iter().any(|select| select.by.is_none());

    let mut methods: Vec<TokenStream> = selects.iter().map(Select::methods).collect();
    for (method, kind) in &others {
        let many = kind.path().is_ident("select_many");
        methods.push(if many { select_many(method, kind, &selects)? } else { write(method, kind, &key, &columns)? });
    }
    let (fields, initialisers) = (selects.iter().map(Select::field), selects.iter().map(Select::initialiser));
    let (docs, attributes): (Vec<_>, Vec<_>) = block.attrs.iter().partition(|found| found.path().is_ident("doc"));
    Ok(quote! {
        #(#docs)*
        #[derive(Clone)]
        #[allow(clippy::type_complexity)]
        pub struct #name {
            __table: ::dao_cache::Table,
            #(#fields,)*
        }

        #(#attributes)*
        impl #name {
            /// Make one and clone it: clones share the local level.
            pub fn new(cache: &::dao_cache::Cache) -> ::core::result::Result<Self, ::dao_cache::Error> {
                let __table = cache.table(&::dao_cache::TableSpec {
                    dao: ::core::concat!(::core::module_path!(), "::", ::core::stringify!(#name)),
                    name: #table,
                    source: #source,
                    prefix: #prefix,
                    version: #version,
                    key: #key,
                    columns: &[#(#labels),*],
                    whole_table: #whole_table,
                })?;
                Ok(Self { #(#initialisers,)* __table })
            }

            /// The table, for its pool, its transactions and clearing it.
            #[allow(dead_code)]
            pub fn table(&self) -> &::dao_cache::Table {
                &self.__table
            }

            #(#methods)*
            #(#untouched)*
        }
    })
}

fn take_kind(attributes: &mut Vec<Attribute>) -> Result<Option<Attribute>> {
    let mut kinds = attributes.extract_if(.., |found| KINDS.iter().any(|kind| found.path().is_ident(kind)));
    match (kinds.next(), kinds.next()) {
        (_, Some(second)) => Err(Error::new_spanned(second, "a method does one thing; remove this attribute")),
        (first, None) => Ok(first),
    }
}
