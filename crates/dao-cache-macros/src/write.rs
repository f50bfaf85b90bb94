//! `#[insert]`, `#[update]` and `#[delete]`.

use proc_macro2::TokenStream;
use quote::{format_ident, quote};
use syn::{Attribute, Error, Expr, Ident, Result, ext::IdentExt};

use crate::{
    method::Method,
    options::{By, Options},
};

/// `columns` are those that the DAO's selects are grouped by.
pub fn write(method: &Method, attribute: &Attribute, key: &str, columns: &[&Ident]) -> Result<TokenStream> {
    let is = |kind: &str| attribute.path().is_ident(kind);
    let options = Options::of(attribute, if is("insert") { &["by", "rows", "clear_above"] } else { &["by"] })?;
    let Method { name, plain, names, .. } = method;
    let run = quote!(let __result = Self::#plain(self.__table.connection(__tx)?, #(#names),*).await?;);
    let touch = |column: &str, values: TokenStream| quote!(self.__table.touch_rows(__tx, #column, #values).await?);
    let by = options.by(&method.arguments())?;
    let by = by.map(|By { column, value }| (column.unraw().to_string(), quote!(::dao_cache::Cells::cells(&#value))));

    let (rows, most) = (options.value::<Expr>("rows", "new_rows")?, options.value::<Expr>("clear_above", "200")?);
    if let (None, Some(most)) = (&rows, &most) {
        return Err(Error::new_spanned(most, "`clear_above` goes with `rows`"));
    }
    let steps = match (by, rows) {
        (Some(_), Some(rows)) => return Err(Error::new_spanned(rows, "give `by` or `rows`, not both")),
        (None, Some(rows)) => {
            let labels = columns.iter().map(|column| column.unraw().to_string());
            let each = quote! {{
                let mut __groups = ::std::vec::Vec::new();
                for __row in #rows.iter() {
                    #(__groups.push(::dao_cache::Group::of(#labels, &__row.#columns));)*
                }
                self.__table.touch(__tx, __groups)?;
            }};
            let all = most.map(|most| quote!(if #rows.len() > #most { self.__table.touch_all(__tx)?; } else));
            quote!(#all #each #run)
        }
        (None, None) if !is("insert") => {
            return Err(Error::new(options.span, "say which rows this changes: add `(by = id)`"));
        }
        (None, None) if matches!(&method.value, syn::Type::Tuple(unit) if unit.elems.is_empty()) => {
            let message = "return the new row's key, or name the rows with `by = id` or `rows = new_rows`";
            return Err(Error::new_spanned(&method.value, message));
        }
        (None, None) => {
            let after = touch(key, quote!(::dao_cache::Cells::cells(&__result)));
            quote!(#run #after;)
        }
        (Some((column, values)), None) => {
            let (picked, by_key) = (touch(&column, quote!(__values)), touch(key, quote!(__keys)));
            let around = match () {
                // It may be an upsert, which has an old row.
                () if is("insert") => quote!({ let __values = __values.clone(); #picked; } #run #picked;),
                () if is("update") => quote!(let __keys = #picked; #run #by_key;),
                () => quote!(#picked; #run),
            };
            quote!(let __values = #values; #around)
        }
    };
    let name_in = format_ident!("{name}_in");
    let alone = quote! {
        let mut __tx = self.__table.begin().await?;
        let __result = self.#name_in(&mut __tx, #(#names),*).await?;
        __tx.commit().await?;
        Ok(__result)
    };
    Ok(method.forms(alone, quote!(#steps Ok(__result))))
}
