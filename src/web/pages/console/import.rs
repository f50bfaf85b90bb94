//! "Import goods": upload, preview, confirm. The preview's form carries the changes, so any node can take it.

use askama::Template;
use axum::{
    Router,
    extract::{DefaultBodyLimit, Multipart},
    routing::{get, post},
};
use feed::spelling::DecimalMark;

use super::{Operator, goods_file, upload};
use crate::{
    domain::Invalid,
    shop::{Change, Fault, GoodsRow, Preview},
    web::{
        App,
        pages::{Answer, Page, done, form::Form},
    },
};

/// The changes as JSON, which is longer than the file that they came from.
const MAX_CONFIRMATION_BYTES: usize = 64 << 20;
const MAX_LISTED: usize = 200;
const CHARSETS: [&str; 6] = ["UTF-8", "GBK", "Big5", "Shift_JIS", "windows-1252", "windows-1251"];

pub fn router() -> Router<App> {
    let form = async |page: Page, _: Operator| page.show(&Import::new(&page, &Form::default()));
    Router::new()
        .route("/admin/goods/import", get(form).post(preview).layer(DefaultBodyLimit::max(upload::MAX_BYTES)))
        .route("/admin/goods/import/confirm", post(confirm).layer(DefaultBodyLimit::max(MAX_CONFIRMATION_BYTES)))
}

#[derive(Template)]
#[template(path = "console/import.html")]
struct Import<'a> {
    page: &'a Page,
    form: &'a Form,
    failure: Option<String>,
    problems: Vec<(u64, String)>,
    ignored_columns: Vec<String>,
    preview: Option<Preview>,
}

async fn preview(page: Page, _: Operator, upload: Multipart) -> Answer {
    let mut form = Form::default();
    let Some(bytes) = upload::read(upload, "file", &mut form).await else {
        return Import { failure: Some(page.t("import-too-large")), ..Import::new(&page, &form) }.show();
    };
    let decimal_mark = [(".", DecimalMark::Point), (",", DecimalMark::Comma)]
        .into_iter()
        .find(|(mark, _)| *mark == form.get("decimal_mark"));
    let charset = form.optional("charset").unwrap_or(CHARSETS[0]);
    match tokio::task::block_in_place(|| goods_file::read(&page, &bytes, charset, decimal_mark.map(|(_, mark)| mark))) {
        Ok(file) => {
            let preview = page.app.shop.catalogue.preview_import(file.rows).await?;
            Import { problems: file.problems, ignored_columns: file.ignored_columns, ..Import::new(&page, &form) }
                .with(preview)
                .show()
        }
        Err(failure) => Import { failure: Some(failure), ..Import::new(&page, &form) }.show(),
    }
}

async fn confirm(page: Page, _: Operator, upload: Multipart) -> Answer {
    let mut form = Form::default();
    let rows = upload::read(upload, "rows", &mut form)
        .await
        .and_then(|json| serde_json::from_slice::<Vec<GoodsRow>>(&json).ok());
    let outcome =
        page.app.shop.catalogue.import(rows.ok_or_else(|| Invalid::new("rows", "did not arrive whole"))?).await?;
    if outcome.faults.is_empty() {
        done("/admin/goods", "import")
    } else {
        Import::new(&page, &form).with(outcome).show()
    }
}

impl<'a> Import<'a> {
    fn new(page: &'a Page, form: &'a Form) -> Self {
        Self { page, form, failure: None, problems: Vec::new(), ignored_columns: Vec::new(), preview: None }
    }

    fn with(mut self, preview: Preview) -> Self {
        let page = self.page;
        let label = |field: &str| page.word("field", if field == "price" { "list-price" } else { field });
        self.problems.extend(preview.faults.iter().map(|(row, fault)| {
            let message = match fault {
                Fault::Invalid(Invalid { field, .. }) => {
                    format!("{}: {}", label(field), page.word("import-invalid", field))
                }
                Fault::Lacks(field) => page.t_with("import-lacks", label(field)),
                Fault::RepeatsLine(line) => page.t_with("import-repeats", line),
            };
            (row.line, message)
        }));
        self.problems.sort();
        Self { preview: Some(preview), ..self }
    }

    fn show(&self) -> Answer {
        let is_good = self.failure.is_none() && self.problems.is_empty();
        Ok(self
            .page
            .show_with(if is_good { axum::http::StatusCode::OK } else { axum::http::StatusCode::BAD_REQUEST }, self))
    }

    fn count(&self, new: bool) -> usize {
        self.preview.iter().flat_map(|preview| &preview.changes).filter(|change| change.old.is_none() == new).count()
    }

    fn rows_as_json(&self) -> String {
        let rows: Vec<&GoodsRow> =
            self.preview.iter().flat_map(|preview| &preview.changes).map(|change| &change.row).collect();
        serde_json::to_string(&rows).expect("rows are plain data")
    }

    /// The label, the old value and the new one of each field that changes.
    fn differences(&self, Change { row, old, new }: &Change) -> Vec<(String, Option<String>, String)> {
        let texts = |goods: &crate::domain::Goods| {
            let optional =
                |text: &Option<String>| text.as_ref().map_or("—".into(), |text| text.chars().take(200).collect());
            [goods.name.clone(), self.page.money(goods.price), optional(&goods.description), optional(&goods.image_url)]
        };
        let given = [row.name.is_some(), row.price.is_some(), row.description.is_some(), row.image_url.is_some()];
        let (old, new) = (old.as_ref().map(texts), texts(new));
        let labels = ["name", "list-price", "description", "image_url"]
            .into_iter()
            .enumerate()
            .filter(|(index, _)| given[*index]);
        labels
            .map(|(index, label)| {
                (self.page.word("field", label), old.as_ref().map(|old| old[index].clone()), new[index].clone())
            })
            .collect()
    }
}
