//! From an uploaded spreadsheet to rows of goods, with what is wrong in the operator's language.

use std::io::Cursor;

use feed::{
    Row, Value,
    file::{self, Format, Misread, Sheet, Wanted},
    spelling::{CURRENCY_SIGNS, DecimalMark, Number, Spelling, Unfit},
};

use crate::{
    shop::GoodsRow,
    web::pages::{Language, Page},
};

const MAX_ROWS: usize = 50_000;
const MAX_TEXT_BYTES: usize = 20 << 20;
const MAX_UNPACKED_BYTES: u64 = 100 << 20;
/// A file without a header has the first three.
const COLUMNS: [&str; 5] = ["sku", "name", "price", "description", "image_url"];

#[derive(Default)]
pub struct GoodsFile {
    pub rows: Vec<GoodsRow>,
    /// Lines, with their messages.
    pub problems: Vec<(u64, String)>,
    pub ignored_columns: Vec<String>,
}

/// The error is about the file as a whole.
pub fn read(page: &Page, bytes: &[u8], charset: &str, decimal_mark: Option<DecimalMark>) -> Result<GoodsFile, String> {
    let mut format = Format { charset: Some(charset.into()), decimal_mark, ..Format::default() };
    for (column, language) in
        COLUMNS.into_iter().flat_map(|column| [(column, Language::English), (column, Language::Chinese)])
    {
        let headers = language.text(&format!("import-headers-{column}"), &[]).unwrap_or_default();
        format.rename.extend(headers.split(", ").map(|header| (header.into(), column.into())));
    }
    let wanted = Wanted {
        names: COLUMNS[..3].iter().map(|&name| name.into()).collect(),
        numeric: vec!["price".into()],
        ignore_others: true,
        max_unpacked_bytes: Some(MAX_UNPACKED_BYTES),
        ..Wanted::default()
    };
    file::read(Cursor::new(bytes), &format, &wanted, |sheet| collect(page, sheet))
        .map_err(|misread| explain(page, &misread))?
}

fn collect(page: &Page, sheet: Sheet<'_>) -> Result<GoodsFile, String> {
    let (spelling, mut bytes) = (sheet.spelling, 0);
    let mut file = GoodsFile { ignored_columns: sheet.ignored_columns().into(), ..GoodsFile::default() };
    for row in sheet {
        match row {
            Ok(row) if row.get("sku").is_none() => return Err(page.t("import-no-header")),
            Ok(row) => {
                bytes += row.values.iter().map(Value::size).sum::<usize>();
                match goods_row(page, &row, spelling) {
                    Ok(goods) => file.rows.push(goods),
                    Err(problem) => file.problems.push((row.number, problem)),
                }
            }
            Err(
                misread @ (Misread::Width { line, .. }
                | Misread::Unnamed { line, .. }
                | Misread::Formula { line, .. }
                | Misread::Uncalculated { line, .. }),
            ) => {
                file.problems.push((line, explain(page, &misread)));
            }
            Err(misread) => return Err(explain(page, &misread)),
        }
        if file.rows.len() + file.problems.len() > MAX_ROWS || bytes > MAX_TEXT_BYTES {
            return Err(page.t("import-too-large"));
        }
    }
    if file.rows.is_empty() && file.problems.is_empty() { Err(page.t("import-empty")) } else { Ok(file) }
}

fn goods_row(page: &Page, row: &Row, spelling: Spelling) -> Result<GoodsRow, String> {
    let text = |column: &str| row.get(column).map(Value::to_string);
    let price = |cell: &Value| {
        let number = match cell {
            Value::Text(text) if has_foreign_sign(page, text) => Err(Unfit::NoNumber),
            Value::Text(text) => spelling.number(text),
            number => Number::plain(&number.to_string()).ok_or(Unfit::NoNumber),
        };
        let key = if matches!(number, Err(Unfit::AmbiguousNumber | Unfit::OtherDecimalMark)) {
            "import-decimal-mark"
        } else {
            "import-price"
        };
        number
            .ok()
            .and_then(|number| page.locale().parse_amount(&String::from(number)))
            .ok_or_else(|| page.t_with(key, cell.shown()))
    };
    let (sku, price) = (text("sku").unwrap_or_default(), row.get("price").map(price).transpose()?);
    if Spelling::is_shortened(&sku) {
        return Err(page.t_with("import-shortened", sku));
    }
    Ok(GoodsRow {
        line: row.number,
        sku,
        name: text("name"),
        price,
        description: text("description"),
        image_url: text("image_url"),
    })
}

fn has_foreign_sign(page: &Page, price: &str) -> bool {
    let own = page.locale().currency.symbol().to_string();
    price.replace(['￥', '元'], "¥").chars().any(|sign| CURRENCY_SIGNS.contains(&sign) && !own.contains(sign))
}

fn explain(page: &Page, misread: &Misread) -> String {
    match misread {
        Misread::Charset { line, .. } => page.t_with("import-charset", line),
        Misread::OpenQuote { line } => page.t_with("import-open-quote", line),
        Misread::NoHeader { .. } | Misread::Positions { .. } | Misread::Delimiter(..) => page.t("import-no-header"),
        Misread::RepeatedColumn(name) => page.t_with("import-repeated-column", name),
        Misread::Width { columns, .. } => page.t_with("import-width", columns),
        Misread::Unnamed { position, .. } => page.t_with("import-unnamed", position),
        Misread::Formula { error, .. } => page.t_with("import-formula", error),
        Misread::Uncalculated { .. } => page.t("import-uncalculated"),
        Misread::AboveHeader { header: line, .. } | Misread::SecondHeader { line } => {
            page.t_with("import-late-header", line)
        }
        Misread::TooLarge(_) => page.t("import-too-large"),
        Misread::Io(_)
        | Misread::UnknownCharset(_)
        | Misread::OldWorkbook
        | Misread::Workbook(_)
        | Misread::NoSheet(_) => page.t("import-unreadable"),
    }
}
