//! `#[derive(Dao)]`: writes the `#[dao]` block that a plain table needs.

use proc_macro2::TokenStream;
use quote::{format_ident, quote};
use syn::{Data, DeriveInput, Error, Ident, LitStr, Result, Type, ext::IdentExt, parse_quote};

use crate::{
    method::generic_arguments,
    options::{LEVELS, Options},
};

struct Column {
    name: Ident,
    ty: Type,
    options: Option<Options>,
}

impl Column {
    fn is(&self, word: &str) -> bool {
        self.options.as_ref().is_some_and(|options| options.find(word).is_some())
    }

    fn sql(&self) -> String {
        format!("`{}`", self.name.unraw())
    }

    /// Its type as an argument. NULL equals nothing, so there is no asking for it.
    fn argument(&self) -> Type {
        let ty = generic_arguments(&self.ty, "Option").and_then(|types| types.into_iter().next());
        match ty.unwrap_or_else(|| self.ty.clone()) {
            Type::Path(path) if path.path.is_ident("String") => parse_quote!(&str),
            other => other,
        }
    }
}

pub fn expand(row: DeriveInput) -> Result<TokenStream> {
    let table = row.attrs.iter().find(|attribute| attribute.path().is_ident("table"));
    let table =
        table.ok_or_else(|| Error::new_spanned(&row.ident, "name the table: add `#[table(name = \"goods\")]`"))?;
    let passed_on = [&["source", "prefix", "version"][..], &LEVELS].concat();
    let options = Options::of(table, &[&["name"][..], &passed_on].concat())?;
    let table: LitStr = options.required("name", "\"goods\"")?;
    let columns = columns(&row)?;
    let [key] = columns.iter().filter(|column| column.is("key")).collect::<Vec<_>>()[..] else {
        let message = "mark exactly one field `#[column(key)]`, or `#[column(key, auto)]` for AUTO_INCREMENT";
        return Err(Error::new_spanned(&row.ident, message));
    };
    let shape = Shape { row: &row.ident, table: format!("`{}`", table.value()), key, columns: &columns };
    let (reads, writes) = (shape.reads(), shape.writes());
    let (name, doc) = (format_ident!("{}Dao", row.ident), format!("Cached access to [`{}`] rows.", row.ident));
    let (key, passed_on) = (key.name.unraw().to_string(), passed_on.iter().filter_map(|name| options.find(name)));
    let block = parse_quote!(#[doc = #doc] impl #name { #reads #writes });
    crate::dao::expand(quote!(table = #table, key = #key, #(#passed_on),*), block)
}

fn columns(row: &DeriveInput) -> Result<Vec<Column>> {
    let Data::Struct(syn::DataStruct { fields: syn::Fields::Named(fields), .. }) = &row.data else {
        return Err(Error::new_spanned(&row.ident, "derive `Dao` on a struct with a named field for each column"));
    };
    let column = |field: &syn::Field| {
        let attribute = field.attrs.iter().find(|attribute| attribute.path().is_ident("column"));
        let options = attribute.map(|found| Options::of(found, &["key", "auto", "unique", "index"])).transpose()?;
        let column = Column { name: field.ident.clone().expect("the fields are named"), ty: field.ty.clone(), options };
        if column.is("auto") && !column.is("key") {
            return Err(Error::new_spanned(attribute, "only the key can be `auto`: write `#[column(key, auto)]`"));
        }
        if column.is("key") && generic_arguments(&column.ty, "Option").is_some() {
            return Err(Error::new_spanned(
                &column.ty,
                "a key is never NULL: remove the `Option`; `insert` ignores an `auto` key",
            ));
        }
        Ok(column)
    };
    fields.named.iter().map(column).collect()
}

struct Shape<'a> {
    row: &'a Ident,
    table: String,
    key: &'a Column,
    columns: &'a [Column],
}

impl Shape<'_> {
    fn reads(&self) -> TokenStream {
        let Self { row, table, key, columns } = self;
        let (id, id_type, id_owned, id_sql) = (&key.name, key.argument(), &key.ty, key.sql());
        let (sqlx, db) = (quote!(::dao_cache::sqlx), quote!(__db: &mut ::dao_cache::sqlx::MySqlConnection));
        let select = format!("SELECT {} FROM {table}", join(columns.iter().map(Column::sql)));
        let by_id = format!("{select} WHERE {id_sql} = ?");
        let (locking, by_ids) = (format!("{by_id} FOR UPDATE"), format!("{select} WHERE {id_sql} IN "));

        let uniques = columns.iter().filter(|column| column.is("unique")).map(|column| {
            let (name, ty, sql) = (&column.name, column.argument(), format!("{select} WHERE {} = ?", column.sql()));
            let method = format_ident!("get_by_{}", name.unraw());
            quote! {
                #[select(by = #name)]
                pub async fn #method(#db, #name: #ty) -> #sqlx::Result<Option<#row>> {
                    #sqlx::query_as(#sql).bind(#name).fetch_optional(__db).await
                }
            }
        });
        let indexes = columns.iter().filter(|column| column.is("index")).map(Some);
        let lists = indexes.chain([None]).map(|column| {
            let name: Vec<&Ident> = column.iter().map(|column| &column.name).collect();
            let ty: Vec<Type> = column.iter().map(|column| column.argument()).collect();
            let suffix = column.map_or(String::new(), |column| format!("_by_{}", column.name.unraw()));
            let filter = column.map_or("TRUE".into(), |column| format!("{} = ?", column.sql()));
            let (list, count) = (format_ident!("list{suffix}"), format_ident!("count{suffix}"));
            let first = format!("{select} WHERE {filter} ORDER BY {id_sql} DESC LIMIT ?");
            let later = format!("{select} WHERE {filter} AND {id_sql} < ? ORDER BY {id_sql} DESC LIMIT ?");
            let counting = format!("SELECT COUNT(*) FROM {table} WHERE {filter}");
            quote! {
                /// Highest key first, starting below `before`.
                #[select(#(by = #name)*)]
                pub async fn #list(
                    #db, #(#name: #ty,)* before: Option<#id_type>, limit: u32,
                ) -> #sqlx::Result<Vec<#row>> {
                    let query = match before {
                        None => #sqlx::query_as(#first) #(.bind(#name))*,
                        Some(before) => #sqlx::query_as(#later) #(.bind(#name))* .bind(before),
                    };
                    query.bind(limit).fetch_all(__db).await
                }

                #[select(#(by = #name)*)]
                pub async fn #count(#db, #(#name: #ty)*) -> #sqlx::Result<i64> {
                    #sqlx::query_scalar(#counting) #(.bind(#name))* .fetch_one(__db).await
                }
            }
        });
        quote! {
            #[select(by = #id)]
            pub async fn get(#db, #id: #id_type) -> #sqlx::Result<Option<#row>> {
                #sqlx::query_as(#by_id).bind(#id).fetch_optional(__db).await
            }

            #[select_many(of = get)]
            pub async fn get_many(#db, keys: &[#id_owned]) -> #sqlx::Result<Vec<#row>> {
                let mut sql = #sqlx::QueryBuilder::new(#by_ids);
                sql.push_tuples(keys, |mut tuple, key| { tuple.push_bind(key); });
                sql.build_query_as().persistent(false).fetch_all(__db).await
            }

            /// Reads a row and locks it until the transaction ends.
            #[allow(dead_code)]
            pub async fn lock_in(&self, tx: &mut ::dao_cache::Tx, key: #id_type) -> #sqlx::Result<Option<#row>> {
                #sqlx::query_as(#locking).bind(key).fetch_optional(self.table().connection(tx)?).await
            }

            #(#uniques)*
            #(#lists)*
        }
    }

    fn writes(&self) -> TokenStream {
        let Self { row, table, key, columns } = self;
        let (id, id_type, id_owned, id_sql) = (&key.name, key.argument(), &key.ty, key.sql());
        let (sqlx, db) = (quote!(::dao_cache::sqlx), quote!(__db: &mut ::dao_cache::sqlx::MySqlConnection));
        let inserted: Vec<&Column> = columns.iter().filter(|column| !column.is("auto")).collect();
        let updated: Vec<&Column> = columns.iter().filter(|column| !column.is("key")).collect();
        let (names, marks) = (join(inserted.iter().map(|c| c.sql())), join(inserted.iter().map(|_| "?".into())));
        let insert = format!("INSERT INTO {table} ({names}) VALUES ({marks})");
        let assignments = join(updated.iter().map(|column| format!("{} = ?", column.sql())));
        let update = format!("UPDATE {table} SET {assignments} WHERE {id_sql} = ?");
        let delete = format!("DELETE FROM {table} WHERE {id_sql} = ?");
        let (inserted, updated) = (inserted.iter().map(|c| &c.name), updated.iter().map(|c| &c.name));
        let new_key = if key.is("auto") {
            quote!(<#id_owned>::try_from(_done.last_insert_id()).map_err(|error| #sqlx::Error::Decode(error.into())))
        } else {
            quote!(Ok(::core::clone::Clone::clone(&row.#id)))
        };
        quote! {
            /// Returns the new row's key. An `auto` key in `row` is ignored.
            #[insert]
            pub async fn insert(#db, row: &#row) -> #sqlx::Result<#id_owned> {
                let _done = #sqlx::query(#insert) #(.bind(&row.#inserted))* .execute(__db).await?;
                #new_key
            }

            /// Returns whether the row exists.
            #[update(by(#id = row.#id))]
            pub async fn update(#db, row: &#row) -> #sqlx::Result<bool> {
                let query = #sqlx::query(#update) #(.bind(&row.#updated))* .bind(&row.#id);
                Ok(query.execute(__db).await?.rows_affected() > 0)
            }

            /// Returns whether the row existed.
            #[delete(by = #id)]
            pub async fn delete(#db, #id: #id_type) -> #sqlx::Result<bool> {
                Ok(#sqlx::query(#delete).bind(#id).execute(__db).await?.rows_affected() > 0)
            }
        }
    }
}

fn join(parts: impl Iterator<Item = String>) -> String {
    parts.collect::<Vec<_>>().join(", ")
}
