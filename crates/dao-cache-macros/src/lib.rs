//! The attributes and the derive of `dao-cache`, which documents them.

mod dao;
mod derive;
mod method;
mod options;
mod select;
mod write;

use proc_macro::TokenStream;
use syn::parse_macro_input;

/// Turns an `impl` block of plain sqlx functions into a cached DAO.
#[proc_macro_attribute]
pub fn dao(options: TokenStream, block: TokenStream) -> TokenStream {
    let block = parse_macro_input!(block as syn::ItemImpl);
    dao::expand(options.into(), block).unwrap_or_else(syn::Error::into_compile_error).into()
}

/// Generates a cached DAO for a row struct.
#[proc_macro_derive(Dao, attributes(table, column))]
pub fn derive_dao(row: TokenStream) -> TokenStream {
    derive::expand(parse_macro_input!(row as syn::DeriveInput)).unwrap_or_else(syn::Error::into_compile_error).into()
}
