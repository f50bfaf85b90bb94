//! An annotated function, taken apart: `async fn name(db: &mut MySqlConnection, arguments…) -> Result<T, …>`.

use proc_macro2::TokenStream;
use quote::{ToTokens, format_ident, quote};
use syn::{
    Error, FnArg, GenericArgument, Ident, ImplItemFn, Pat, PathArguments, Result, ReturnType, Type, parse_quote,
};

pub struct Method {
    pub function: ImplItemFn,
    pub name: Ident,
    /// The name under which the function stays as it was written.
    pub plain: Ident,
    pub names: Vec<Ident>,
    pub types: Vec<Type>,
    /// The `T` of the result.
    pub value: Type,
}

impl Method {
    pub fn new(function: ImplItemFn) -> Result<Self> {
        let signature = &function.sig;
        if signature.asyncness.is_none() {
            return Err(Error::new_spanned(signature.fn_token, "write `async fn`"));
        }
        if !signature.generics.params.is_empty() {
            return Err(Error::new_spanned(&signature.generics, "remove the generics: a DAO method has fixed types"));
        }
        if let Some(cfg) = function.attrs.iter().find(|found| found.path().is_ident("cfg")) {
            return Err(Error::new_spanned(
                cfg,
                "put `cfg` on the whole block: a DAO's methods decide together what is evicted",
            ));
        }
        let mut inputs = signature.inputs.iter();
        let is_connection = |ty: &Type| ty.to_token_stream().to_string().ends_with("MySqlConnection");
        match inputs.next() {
            Some(FnArg::Typed(first)) if is_connection(&first.ty) => {}
            other => {
                let place = other.map_or(signature.ident.to_token_stream(), ToTokens::to_token_stream);
                let message = "make the first argument `db: &mut MySqlConnection`; callers get `&self` in its place";
                return Err(Error::new_spanned(place, message));
            }
        }
        let (mut names, mut types) = (Vec::new(), Vec::new());
        for input in inputs {
            match input {
                FnArg::Typed(typed) if let Pat::Ident(pattern) = &*typed.pat => {
                    names.push(pattern.ident.clone());
                    types.push((*typed.ty).clone());
                }
                _ => return Err(Error::new_spanned(input, "give this argument a plain name")),
            }
        }
        let value = match &signature.output {
            ReturnType::Type(_, ty) => generic_arguments(ty, "Result").and_then(|types| types.into_iter().next()),
            ReturnType::Default => None,
        };
        let value = value.ok_or_else(|| Error::new_spanned(signature, "return `sqlx::Result<T>` or `Result<T, E>`"))?;
        let (name, plain) = (signature.ident.clone(), format_ident!("__{}", signature.ident));
        Ok(Self { function, name, plain, names, types, value })
    }

    pub fn arguments(&self) -> Vec<&Ident> {
        self.names.iter().collect()
    }

    /// The function as written, its public form with `own` as the body, and the `_in` form with `within`.
    pub fn forms(&self, own: TokenStream, within: TokenStream) -> TokenStream {
        let Self { function, name, plain, names, types, .. } = self;
        let (visibility, output) = (&function.vis, &function.sig.output);
        // The others, such as `instrument`, belong to the function as it was written.
        let attributes = function.attrs.iter().filter(|found| found.path().is_ident("doc"));
        let mut as_written = function.clone();
        as_written.sig.ident = plain.clone();
        as_written.vis = syn::Visibility::Inherited;
        let name_in = format_ident!("{name}_in");
        let doc = format!("[`Self::{name}`] within a transaction.");
        quote! {
            #as_written

            #(#attributes)*
            #[allow(dead_code)]
            #[inline]
            #visibility async fn #name(&self, #(#names: #types),*) #output { #own }

            #[doc = #doc]
            #[allow(dead_code, clippy::too_many_arguments)]
            #visibility async fn #name_in(&self, __tx: &mut ::dao_cache::Tx, #(#names: #types),*) #output { #within }
        }
    }
}

/// How an argument is kept in a key: `&str` as `String`, `Option<&str>` as `Option<String>`, a value as itself.
pub struct Owned {
    pub ty: Type,
    /// From the argument to its owned form.
    pub own: TokenStream,
    /// From a variable with the argument's name and the owned form back to the argument.
    pub lend: TokenStream,
}

impl Owned {
    /// A key outlives its call, so only a reference at the top, or in an `Option`, can be made its own.
    pub fn check(ty: &Type) -> Result<()> {
        let inner =
            generic_arguments(ty, "Option").and_then(|types| types.into_iter().next()).unwrap_or_else(|| ty.clone());
        let inner = if let Type::Reference(reference) = inner { *reference.elem } else { inner };
        if inner.to_token_stream().to_string().contains('&') {
            return Err(Error::new_spanned(
                ty,
                "make the items owned, like `&[String]`: they are kept as the cache's key",
            ));
        }
        Ok(())
    }

    pub fn of(name: &Ident, ty: &Type) -> Self {
        let (to_owned, borrow) = (quote!(::std::borrow::ToOwned), quote!(::std::borrow::Borrow::borrow));
        match (ty, generic_arguments(ty, "Option").as_deref()) {
            (Type::Reference(syn::TypeReference { elem, .. }), _) => Self {
                ty: parse_quote!(<#elem as #to_owned>::Owned),
                own: quote!(#to_owned::to_owned(#name)),
                lend: quote!(#borrow(&#name)),
            },
            (_, Some([Type::Reference(syn::TypeReference { elem, .. })])) => Self {
                ty: parse_quote!(::core::option::Option<<#elem as #to_owned>::Owned>),
                own: quote!(#name.map(#to_owned::to_owned)),
                lend: quote!(#name.as_ref().map(#borrow)),
            },
            _ => Self { ty: ty.clone(), own: quote!(#name), lend: quote!(#name) },
        }
    }
}

/// The type arguments of `ty`, if its name ends with `name`.
pub fn generic_arguments(ty: &Type, name: &str) -> Option<Vec<Type>> {
    let path = match ty {
        Type::Path(path) => path,
        Type::Group(group) => return generic_arguments(&group.elem, name),
        _ => return None,
    };
    let last = path.path.segments.last().filter(|last| last.ident.to_string().ends_with(name))?;
    let PathArguments::AngleBracketed(list) = &last.arguments else { return None };
    let types = list.args.iter().filter_map(|argument| match argument {
        GenericArgument::Type(ty) => Some(ty.clone()),
        _ => None,
    });
    Some(types.collect())
}
