//! Transforms written in Rhai. A script reaches no file, network or clock, and its time and memory are bounded.

use std::collections::BTreeMap;

use futures_util::{StreamExt, TryStreamExt, stream};
use rhai::{AST, Array, Dynamic, Engine, EvalAltResult, Map, Scope};
use serde_json::{Value as Json, value::RawValue};

use crate::{
    Error, Result, Row, Rows, Value,
    spelling::{Number, Spelling},
};

/// For one row.
const MAX_OPERATIONS: u64 = 1_000_000;
const MAX_TEXT_BYTES: usize = 16 << 20;
const MAX_ITEMS: usize = 100_000;

type Scripted<T> = Result<T, Box<EvalAltResult>>;

pub(crate) struct Script {
    engine: Engine,
    program: AST,
}

impl Script {
    /// `spelling` is how its `number` reads text; without one, as programs write it.
    pub fn compile(source: &str, spelling: Option<Spelling>) -> Result<Self> {
        let mut engine = Engine::new();
        engine.set_max_operations(MAX_OPERATIONS).set_max_string_size(MAX_TEXT_BYTES).set_max_call_levels(16);
        engine
            .set_max_array_size(MAX_ITEMS)
            .set_max_map_size(MAX_ITEMS)
            .set_max_expr_depths(64, 64)
            .disable_symbol("eval");
        // Or a misspelt column would be NULL in every row.
        engine.set_fail_on_invalid_map_property(true);
        engine.on_print(|text| eprintln!("{text}")).on_debug(|text, _, _| eprintln!("{text}"));
        engine.register_fn("sleep", |_: i64| Scripted::<()>::Err("a script cannot sleep".into()));
        engine.register_fn("sleep", |_: f64| Scripted::<()>::Err("a script cannot sleep".into()));
        engine.register_fn("parse_json", parse_json).register_fn("parse_json", |(): ()| ());
        engine.register_fn("number", move |value: Dynamic| number(&value, spelling));
        // Rhai would give `row.remove("x");` the removed value, semicolon or not.
        let ending = if source.trim_end().ends_with(';') { "\n()" } else { "" };
        let program = engine
            .compile(format!("{source}{ending}"))
            .map_err(|error| Error::Config(format!("its transform: {error}")))?;
        Ok(Self { engine, program })
    }

    pub fn apply(self, rows: Rows<'_>) -> Rows<'_> {
        let transform = move |row: Row| {
            let row_number = row.number;
            let failed = |error| Error::Row {
                row: row_number.to_string(),
                column: None,
                problem: format!("the transform failed: {error}"),
            };
            self.run(row).map(|rows| stream::iter(rows).map(Ok)).map_err(failed)
        };
        rows.map(move |row| transform(row?)).try_flatten().boxed()
    }

    /// The script's value is a row or a list of rows. Without one, it is `row` as the script left it.
    fn run(&self, Row { number, columns, values }: Row) -> Scripted<Vec<Row>> {
        let mut scope = Scope::new();
        scope.push("row", columns.iter().map(Into::into).zip(values.into_iter().map(to_script)).collect::<Map>());
        let mut result: Dynamic = self.engine.eval_ast_with_scope(&mut scope, &self.program)?;
        if result.is_unit() {
            result = scope.remove("row").unwrap_or_default();
        }
        let rows = if result.is_array() { result.cast::<Array>() } else { vec![result] };
        let row = |row: Dynamic| {
            let cells = row
                .try_cast::<Map>()
                .ok_or("it must give a row, a list of rows, or nothing; to drop a row, return []")?;
            Ok(Row::new(
                number,
                cells.into_iter().map(|(name, value)| Ok((name, from_script(value)?))).collect::<Scripted<Vec<_>>>()?,
            ))
        };
        rows.into_iter().map(row).collect()
    }
}

/// A number with more digits than Rhai's decimals have is text, so that it passes through unchanged.
fn to_script(value: Value) -> Dynamic {
    match value {
        Value::Null => Dynamic::UNIT,
        Value::Int(number) => number.into(),
        Value::Double(number) => number.into(),
        Value::Float(number) => number.to_string().parse::<f64>().unwrap_or(number.into()).into(),
        Value::Bytes(bytes) => Dynamic::from_blob(bytes),
        Value::Text(text) => text.into(),
        Value::UInt(_) | Value::Decimal(_) => {
            exact_decimal(&value.to_string()).unwrap_or_else(|| value.to_string().into())
        }
    }
}

fn from_script(value: Dynamic) -> Scripted<Value> {
    let value = value.flatten();
    Ok(match () {
        () if value.is_blob() => Value::Bytes(value.cast()),
        () if value.is_decimal() => Value::Decimal(value.to_string()),
        () if value.is_string() => Value::Text(value.to_string()),
        () if value.is_map() || value.is_array() => Value::Text(json_text(&value)?),
        () => {
            serde_json::from_str::<Json>(&json_text(&value)?).map_err(|_| format!("{value} cannot be stored"))?.into()
        }
    })
}

/// As text, so that decimals keep their digits.
fn json_text(value: &Dynamic) -> Scripted<String> {
    let joined = |parts: Scripted<Vec<String>>| parts.map(|parts| parts.join(","));
    Ok(if let Some(items) = value.read_lock::<Array>() {
        format!("[{}]", joined(items.iter().map(json_text).collect())?)
    } else if let Some(fields) = value.read_lock::<Map>() {
        let fields =
            fields.iter().map(|(name, value)| Ok(format!("{}:{}", Json::from(name.as_str()), json_text(value)?)));
        format!("{{{}}}", joined(fields.collect())?)
    } else if value.is_string() || value.is_char() {
        Json::from(value.to_string()).to_string()
    } else if value.is_unit() {
        "null".into()
    } else if let Some(number) = value.as_float().ok().and_then(serde_json::Number::from_f64) {
        number.to_string()
    } else if value.is_int() || value.is_decimal() || value.is_bool() {
        value.to_string()
    } else {
        return Err(format!("{value} cannot be stored").into());
    })
}

/// Numbers are read from their text, so none passes through a float.
fn parse_json(text: &str) -> Scripted<Dynamic> {
    fn convert(json: &str) -> serde_json::Result<Dynamic> {
        Ok(match (json.bytes().next(), Number::plain(json)) {
            (Some(b'['), _) => serde_json::from_str::<Vec<&RawValue>>(json)?
                .iter()
                .map(|item| convert(item.get()))
                .collect::<Result<Array, _>>()?
                .into(),
            (Some(b'{'), _) => {
                let fields = serde_json::from_str::<BTreeMap<String, &RawValue>>(json)?.into_iter();
                fields.map(|(name, value)| Ok((name.into(), convert(value.get())?))).collect::<Result<Map, _>>()?.into()
            }
            (Some(b't' | b'f'), _) => (json == "true").into(),
            (_, Some(number)) => to_script(json.parse().map_or(Value::Decimal(number.into()), Value::Int)),
            (_, None) => to_script(serde_json::from_str::<Json>(json)?.into()),
        })
    }
    // The first reading bounds the depth.
    serde_json::from_str::<Json>(text)
        .and_then(|_| convert(text.trim()))
        .map_err(|error| format!("not JSON: {error}").into())
}

/// An exact decimal, or `()` for NULL and for an empty cell.
fn number(value: &Dynamic, spelling: Option<Spelling>) -> Scripted<Dynamic> {
    let text = value.to_string();
    if text.is_empty() {
        return Ok(Dynamic::UNIT);
    }
    let number = match spelling.filter(|_| value.is_string()) {
        Some(spelling) => spelling.number(&text),
        None => Number::plain(&text).ok_or(crate::spelling::Unfit::NoNumber),
    };
    let digits = String::from(number.map_err(|why| format!("{} {why}", Value::Text(text).shown()))?);
    exact_decimal(&digits)
        .ok_or_else(|| format!("{digits} has more than the 28 digits that a script can calculate with").into())
}

fn exact_decimal(digits: &str) -> Option<Dynamic> {
    digits.parse().map(Dynamic::from_decimal).ok().filter(|decimal| decimal.to_string() == digits)
}
