//! `#[select]` and `#[select_many]`.

use proc_macro2::TokenStream;
use quote::{format_ident, quote, quote_spanned};
use syn::{Attribute, Error, Expr, Ident, Result, spanned::Spanned};

use crate::{
    method::{Method, Owned, generic_arguments},
    options::{By, LEVELS, Levels, Options},
};

pub struct Select {
    pub method: Method,
    pub by: Option<By>,
    levels: Levels,
    when: Option<Expr>,
    unless: Option<Expr>,
    owned: Vec<Owned>,
}

impl Select {
    pub fn new(method: Method, attribute: &Attribute, defaults: &Levels) -> Result<Self> {
        let options = Options::of(attribute, &[&["by", "when", "unless"][..], &LEVELS].concat())?;
        method.types.iter().try_for_each(Owned::check)?;
        Ok(Self {
            by: options.by(&method.arguments())?,
            levels: options.levels(defaults)?,
            when: options.value("when", "limit <= 100")?,
            unless: options.value("unless", "Option::is_none")?,
            owned: method.names.iter().zip(&method.types).map(|(name, ty)| Owned::of(name, ty)).collect(),
            method,
        })
    }

    fn key_type(&self) -> TokenStream {
        let types = self.owned.iter().map(|owned| &owned.ty);
        quote!((#(#types,)*))
    }

    /// The DAO's field for this select.
    pub fn field(&self) -> TokenStream {
        let (name, key, value) = (&self.method.name, self.key_type(), &self.method.value);
        quote!(#name: ::std::sync::Arc<::dao_cache::Query<#key, #value>>)
    }

    pub fn initialiser(&self) -> TokenStream {
        let Method { name, names, value, .. } = &self.method;
        let (label, key) = (name.to_string(), self.key_type());
        let Levels { redis_ttl, local_ttl, local_capacity } = &self.levels;
        let unless = self.unless.as_ref().map_or(quote!(|_| false), |unless| quote!(#unless));
        let group = match &self.by {
            Some(By { column, value }) => {
                let column = syn::ext::IdentExt::unraw(column).to_string();
                quote_spanned!(value.span()=> ::dao_cache::Group::of(#column, &#value))
            }
            None => quote!(::dao_cache::Group::whole_table()),
        };
        let query = quote_spanned!(value.span()=> ::dao_cache::Query::<#key, #value>::new);
        quote! {
            #name: ::std::sync::Arc::new(#query(&__table, ::dao_cache::Policy {
                name: #label,
                #[allow(unused_variables)]
                group: |(#(#names,)*)| #group,
                redis_ttl: #redis_ttl,
                local_ttl: #local_ttl,
                local_capacity: #local_capacity,
                unless: #unless,
            }))
        }
    }

    pub fn methods(&self) -> TokenStream {
        let Method { function, name, plain, names, types, value } = &self.method;
        let own: Vec<&TokenStream> = self.owned.iter().map(|owned| &owned.own).collect();
        let lend = self.owned.iter().map(|owned| &owned.lend);
        let bypass = self.when.as_ref().map(|when| {
            quote! {
                let __cached: bool = #when;
                if !__cached {
                    return self.__table.uncached(|mut __db| async move { Self::#plain(&mut __db, #(#names),*).await }).await;
                }
            }
        });
        let key = self.key_type();
        let cached = quote! {
            #bypass
            self.#name.get((#(#own,)*), |mut __db, (#(#names,)*): #key| async move {
                Self::#plain(&mut __db, #(#lend),*).await
            }).await
        };
        let forms = self.method.forms(cached, quote!(Self::#plain(self.__table.connection(__tx)?, #(#names),*).await));
        let (visibility, entry) = (&function.vis, format_ident!("{name}_entry"));
        let doc = format!("The cached result of [`Self::{name}`], to peek at, put or evict.");
        quote! {
            #forms

            #[doc = #doc]
            #[allow(dead_code)]
            #visibility fn #entry(&self, #(#names: #types),*) -> ::dao_cache::Entry<'_, #key, #value> {
                self.#name.entry((#(#own,)*))
            }
        }
    }
}

pub fn select_many(method: &Method, attribute: &Attribute, selects: &[Select]) -> Result<TokenStream> {
    let options = Options::of(attribute, &["of", "key", "on_partial_hit"])?;
    let of: Ident = options.required("of", "get")?;
    let single = selects.iter().find(|select| select.method.name == of);
    let single = single.ok_or_else(|| Error::new_spanned(&of, "name a `#[select]` method of this DAO"))?;
    let optional = generic_arguments(&single.method.value, "Option");
    let (Some(by), Some([row])) = (&single.by, optional.as_deref()) else {
        return Err(Error::new_spanned(&of, "name a select that has a `by` and returns an `Option` of one row"));
    };
    let ([keys], [keys_type]) = (&method.names[..], &method.types[..]) else {
        return Err(Error::new_spanned(
            &method.function.sig.inputs,
            "take the keys as one argument, like `ids: &[u64]`",
        ));
    };
    Owned::check(keys_type)?;
    if let Some(when) = &single.when {
        return Err(Error::new_spanned(
            when,
            "a batch cannot honour `when`; use `unless`, or give it a select of its own",
        ));
    }
    let strategy = match options.value::<Ident>("on_partial_hit", "reload_all")? {
        None => quote!(LoadMissing),
        Some(word) if word == "load_missing" => quote!(LoadMissing),
        Some(word) if word == "reload_all" => quote!(ReloadAll),
        Some(word) if word == "hits_only" => quote!(HitsOnly),
        Some(word) => return Err(Error::new_spanned(word, "write `load_missing`, `reload_all` or `hits_only`")),
    };
    // The entries of a select with one argument are keyed by a tuple of one.
    let (wrap, unwrap) = match single.owned.len() {
        1 => (quote!(|__key| (__key,)), quote!(|(__key,)| __key)),
        _ => (quote!(::core::convert::identity), quote!(::core::convert::identity)),
    };
    let column = &by.column;
    let key_of = match options.value::<Expr>("key", "|row| (row.shop, row.sku.clone())")? {
        Some(key_of) => quote!(#key_of),
        None if single.owned.len() == 1 => quote!(|__row| ::core::clone::Clone::clone(&__row.#column)),
        None => return Err(Error::new(options.span, "add `key = |row| (…)`, giving the select's arguments for a row")),
    };
    let (rows, pick) = match generic_arguments(&method.value, "Map") {
        Some(_) => (quote!(into_values), quote!(|(__key, __row)| ((#unwrap)(__key), __row))),
        None => (quote!(into_iter), quote!(|(_, __row)| __row)),
    };
    let lend = match keys_type {
        syn::Type::Reference(reference) if matches!(*reference.elem, syn::Type::Slice(_)) => {
            quote!(&__keys.collect::<Vec<_>>())
        }
        syn::Type::Reference(_) => quote!(&__keys.collect()),
        _ => quote!(__keys.collect()),
    };
    let plain = &method.plain;
    let all_keys = quote!(#keys.iter().cloned().map(#wrap).collect());
    let key_of = quote!(|__row| {
        let __key_of: fn(&#row) -> _ = #key_of;
        (#wrap)(__key_of(__row))
    });
    let shaped = |find: TokenStream| {
        quote! {
            #[allow(clippy::redundant_closure_call)]
            let __found = #find;
            #[allow(clippy::redundant_closure_call)]
            __found.map(|__found| __found.into_iter().map(#pick).collect())
        }
    };
    let cached = quote! {
        self.#of.get_many(#all_keys, ::dao_cache::OnPartialHit::#strategy, #key_of, |mut __db, __keys| async move {
            let __keys = __keys.into_iter().map(#unwrap);
            Self::#plain(&mut __db, #lend).await.map(|__rows| __rows.#rows().collect())
        }).await
    };
    let uncached = quote!({
        let __keys: ::std::vec::Vec<_> = #all_keys;
        if __keys.is_empty() {
            return Ok(::core::default::Default::default());
        }
        let __rows = Self::#plain(self.__table.connection(__tx)?, #keys).await;
        __rows.map(|__rows| ::dao_cache::in_order(__keys, __rows.#rows().collect(), #key_of))
    });
    Ok(method.forms(shaped(cached), shaped(uncached)))
}
