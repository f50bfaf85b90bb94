//! Orders over time, as the points of an SVG line in a box of 100 by 100.

use time::OffsetDateTime;

pub struct Chart {
    pub points: String,
    pub from: OffsetDateTime,
    pub to: OffsetDateTime,
    pub orders: u64,
}

impl Chart {
    /// `None` without orders.
    pub fn of(curve: &[(OffsetDateTime, u64)]) -> Option<Self> {
        let (&(from, _), &(to, orders)) = curve.first().zip(curve.last())?;
        let span = (to - from).as_seconds_f64().max(1.0);
        let point = |&(at, count): &(OffsetDateTime, u64)| {
            format!(
                "{:.1},{:.1}",
                (at - from).as_seconds_f64() / span * 100.0,
                100.0 - count as f64 / orders as f64 * 100.0
            )
        };
        let points: Vec<String> = curve.iter().map(point).collect();
        Some(Self { points: format!("0,100 {} 100,0", points.join(" ")), from, to, orders })
    }
}
