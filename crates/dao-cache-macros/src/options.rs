//! The `name = value` lists inside attributes.

use proc_macro2::{Span, TokenStream};
use quote::{ToTokens, quote};
use syn::{
    Attribute, Error, Expr, Ident, LitInt, LitStr, Meta, Result, Token,
    parse::{Parse, Parser},
    punctuated::Punctuated,
    spanned::Spanned,
};

pub const LEVELS: [&str; 3] = ["redis_ttl", "local_ttl", "local_capacity"];

pub struct Options {
    pub span: Span,
    items: Vec<Meta>,
}

/// `by = column`, where an argument has the column's name, or `by(column = expression)`.
pub struct By {
    pub column: Ident,
    pub value: Expr,
}

/// The settings of the two cache levels, as expressions.
#[derive(Clone)]
pub struct Levels {
    pub redis_ttl: TokenStream,
    pub local_ttl: TokenStream,
    pub local_capacity: TokenStream,
}

impl Options {
    pub fn parse(tokens: TokenStream, span: Span, known: &[&str]) -> Result<Self> {
        let items: Vec<Meta> = Punctuated::<Meta, Token![,]>::parse_terminated.parse2(tokens)?.into_iter().collect();
        for (index, item) in items.iter().enumerate() {
            if !known.iter().any(|name| item.path().is_ident(name)) {
                let message = format!("unknown option; write one of: {}", known.join(", "));
                return Err(Error::new_spanned(item.path(), message));
            }
            if items[..index].iter().any(|earlier| earlier.path().get_ident() == item.path().get_ident()) {
                return Err(Error::new_spanned(item.path(), "this option is given twice; remove one"));
            }
        }
        Ok(Self { span, items })
    }

    pub fn of(attribute: &Attribute, known: &[&str]) -> Result<Self> {
        let tokens = match &attribute.meta {
            Meta::Path(_) => TokenStream::new(),
            other => other.require_list()?.tokens.clone(),
        };
        Self::parse(tokens, attribute.path().span(), known)
    }

    pub fn find(&self, name: &str) -> Option<&Meta> {
        self.items.iter().find(|item| item.path().is_ident(name))
    }

    /// The value of `name = value`; `example` is shown if it is written otherwise.
    pub fn value<T: Parse>(&self, name: &str, example: &str) -> Result<Option<T>> {
        let parse = |item: &Meta| {
            let value = item.require_name_value().and_then(|pair| syn::parse2(pair.value.to_token_stream()));
            value.map_err(|_| Error::new_spanned(item, format!("write this like `{name} = {example}`")))
        };
        self.find(name).map(parse).transpose()
    }

    pub fn required<T: Parse>(&self, name: &str, example: &str) -> Result<T> {
        self.value(name, example)?.ok_or_else(|| Error::new(self.span, format!("add `{name} = {example}`")))
    }

    /// A name that goes into SQL or a Redis key as it is.
    pub fn name(&self, name: &str, example: &str) -> Result<Option<String>> {
        let check = |text: LitStr| {
            let value = text.value();
            let plain = !value.is_empty() && value.chars().all(|letter| letter.is_alphanumeric() || letter == '_');
            plain.then_some(value).ok_or_else(|| Error::new_spanned(text, "use letters, digits and underscores only"))
        };
        self.value(name, example)?.map(check).transpose()
    }

    pub fn by(&self, arguments: &[&Ident]) -> Result<Option<By>> {
        if let Some(Meta::List(list)) = self.find("by") {
            let pair = list.parse_args::<syn::MetaNameValue>();
            let pair = pair.map_err(|_| Error::new_spanned(list, "write this like `by(id = row.id)`"))?;
            return Ok(Some(By { column: pair.path.require_ident()?.clone(), value: pair.value }));
        }
        let Some(column) = self.value::<Ident>("by", "id")? else { return Ok(None) };
        if !arguments.contains(&&column) {
            let message = format!("no argument is named `{column}`; rename one, or write `by({column} = expression)`");
            return Err(Error::new_spanned(column, message));
        }
        Ok(Some(By { value: syn::parse_quote!(#column), column }))
    }

    pub fn levels(&self, defaults: &Levels) -> Result<Levels> {
        let capacity = self.value::<LitInt>("local_capacity", "10_000")?.map(ToTokens::into_token_stream);
        Ok(Levels {
            redis_ttl: self.ttl("redis_ttl")?.unwrap_or_else(|| defaults.redis_ttl.clone()),
            local_ttl: self.ttl("local_ttl")?.unwrap_or_else(|| defaults.local_ttl.clone()),
            local_capacity: capacity.unwrap_or_else(|| defaults.local_capacity.clone()),
        })
    }

    fn ttl(&self, name: &str) -> Result<Option<TokenStream>> {
        let Some(text) = self.value::<LitStr>(name, "\"5m\"")? else { return Ok(None) };
        if text.value() == "off" {
            return Ok(Some(quote!(::core::option::Option::None)));
        }
        match humantime::parse_duration(&text.value()).map(|ttl| ttl.as_millis() as u64) {
            Ok(millis @ 1..) => Ok(Some(lifetime(millis))),
            _ => Err(Error::new_spanned(text, "write a duration such as \"500ms\", \"30s\" or \"2h\", or \"off\"")),
        }
    }
}

impl Default for Levels {
    fn default() -> Self {
        Self { redis_ttl: lifetime(600_000), local_ttl: lifetime(60_000), local_capacity: quote!(10_000) }
    }
}

fn lifetime(millis: u64) -> TokenStream {
    quote!(::core::option::Option::Some(::core::time::Duration::from_millis(#millis)))
}
