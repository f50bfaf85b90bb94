//! The figures of all runs, shown as a Markdown table of medians and ratios.

use std::{
    collections::{BTreeMap, BTreeSet},
    fmt,
};

use yardstick::median;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Side {
    Usual,
    Tuned,
    Seckill,
    Floor,
}

impl Side {
    pub fn name(self) -> &'static str {
        match self {
            Self::Usual => "usual",
            Self::Tuned => "tuned",
            Self::Seckill => "seckill",
            Self::Floor => "floor",
        }
    }
}

/// In the order of the table's rows.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Figure {
    Orders,
    Accepted,
    P99,
    OrderCpu,
    OwnCpu,
    MysqlCpu,
    RedisCpu,
    RabbitmqCpu,
    SteadyP50,
    SteadyP99,
    BearerOrders,
    CookieOrders,
    ClassicOrders,
    ScarceAnswers,
    Polls,
    SoldOutAnswers,
    SoldOutCpu,
    SalePage,
    ListPage,
    SaleJson,
    LoneBuyer,
    PeakMemory,
    CreateBuyers,
    Expiry,
}

impl Figure {
    pub fn label_and_decimals(self) -> (&'static str, usize) {
        match self {
            Self::Orders => ("Orders a second, end to end", 0),
            Self::Accepted => ("Buys accepted a second", 0),
            Self::P99 => ("p99 of path and buy, ms", 1),
            Self::OrderCpu => ("Server CPU per order, µs", 1),
            Self::OwnCpu => ("- in seckill", 1),
            Self::MysqlCpu => ("- in MySQL", 1),
            Self::RedisCpu => ("- in Redis", 1),
            Self::RabbitmqCpu => ("- in RabbitMQ", 1),
            Self::SteadyP50 => ("At 5,000 arrivals a second: median, ms", 1),
            Self::SteadyP99 => ("At 5,000 arrivals a second: p99, ms", 1),
            Self::BearerOrders => ("Orders a second, half the crowd: Bearer", 0),
            Self::CookieOrders => ("- with the cookie", 0),
            Self::ClassicOrders => ("- in the classic protocol", 0),
            Self::ScarceAnswers => ("Scarce sale, buyers answered a second", 0),
            Self::Polls => ("Result polls a second", 0),
            Self::SoldOutAnswers => ("Sold-out answers a second", 0),
            Self::SoldOutCpu => ("Server CPU per sold-out answer, µs", 1),
            Self::SalePage => ("Sale pages a second", 0),
            Self::ListPage => ("Lists of sales a second", 0),
            Self::SaleJson => ("`GET /api/sales/{id}` a second", 0),
            Self::LoneBuyer => ("Lone buyer, click to order id, ms", 1),
            Self::PeakMemory => ("Peak resident memory, MB", 0),
            Self::CreateBuyers => ("`seckill buyers create`, s", 1),
            Self::Expiry => ("All orders expire together, s", 1),
        }
    }
}

#[derive(Default)]
pub struct Table {
    samples: BTreeMap<Figure, BTreeMap<Side, Vec<f64>>>,
}

impl Table {
    /// Also reports the sample at once, which shows progress and the spread between runs.
    pub fn add(&mut self, figure: Figure, side: Side, value: f64) {
        let (label, decimals) = figure.label_and_decimals();
        eprintln!("  {:<8} {label:<40} {value:>9.decimals$}", side.name());
        self.samples.entry(figure).or_default().entry(side).or_default().push(value);
    }

    pub fn median(&self, figure: Figure, side: Side) -> Option<f64> {
        median(self.samples.get(&figure)?.get(&side)?)
    }

    /// The heading, then a row per figure. Sides that were not measured have no column.
    fn rows(&self) -> Vec<Vec<String>> {
        let sides: BTreeSet<Side> = self.samples.values().flat_map(BTreeMap::keys).copied().collect();
        let rivals = sides.iter().filter(|&&side| side != Side::Seckill && sides.contains(&Side::Seckill));
        let mut heading = vec![String::new()];
        heading.extend(sides.iter().map(|side| side.name().to_owned()));
        heading.extend(rivals.clone().map(|side| format!("seckill/{}", side.name())));
        let mut rows = vec![heading];
        for &figure in self.samples.keys() {
            let (label, decimals) = figure.label_and_decimals();
            let value = |side: &Side| self.median(figure, *side);
            let ratio = |side: &Side| Some(value(&Side::Seckill)? / value(side)?);
            let values = sides.iter().map(|side| value(side).map(|value| format!("{value:.decimals$}")));
            let ratios = rivals.clone().map(|side| ratio(side).map(|ratio| format!("{ratio:.2}")));
            let cells = values.chain(ratios).map(Option::unwrap_or_default);
            rows.push(std::iter::once(label.to_owned()).chain(cells).collect());
        }
        rows
    }
}

impl fmt::Display for Table {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut rows = self.rows();
        let width = |column: usize| rows.iter().map(|row| row[column].chars().count()).max().unwrap_or(0);
        let widths: Vec<usize> = (0..rows[0].len()).map(width).collect();
        let rule = widths.iter().enumerate().map(|(column, &width)| {
            let end = if column == 0 { "-" } else { ":" };
            format!("{end:->width$}")
        });
        rows.insert(1, rule.collect());
        for row in rows {
            write!(out, "| {:<1$} |", row[0], widths[0])?;
            for (cell, width) in row.iter().zip(&widths).skip(1) {
                write!(out, " {cell:>width$} |")?;
            }
            writeln!(out)?;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rows_hold_medians_and_ratios_of_the_measured_sides() {
        let mut table = Table::default();
        for value in [100.0, 9_000.0, 200.0] {
            table.add(Figure::Orders, Side::Usual, value);
        }
        for value in [900.0, 1_100.0] {
            table.add(Figure::Orders, Side::Seckill, value);
        }
        table.add(Figure::PeakMemory, Side::Seckill, 80.0);
        let expected = "\
|                             | usual | seckill | seckill/usual |
| --------------------------- | ----: | ------: | ------------: |
| Orders a second, end to end |   200 |    1000 |          5.00 |
| Peak resident memory, MB    |       |      80 |               |
";
        assert_eq!(table.to_string(), expected);
    }
}
